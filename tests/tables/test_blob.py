import json
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ikrt
from ikrt.errors import BlobError, InputError
from ikrt.tables import blob
from ikrt.tables.encoder import Encoder, Kind
from tests.runtime import oracle

GOLDEN = Path(__file__).with_name("golden")


def sealed(body):
    """A blob with these bytes before its CRC, and a true size and CRC."""
    body = body[:8] + struct.pack("<I", len(body) + 4) + body[12:]
    return body + struct.pack("<I", zlib.crc32(body))


def planted(content, offset, form, value):
    body = bytearray(content[:-4])
    struct.pack_into(form, body, offset, value)
    return sealed(bytes(body))


@given(
    seed=st.integers(0, 10**6),
    layout=st.sampled_from(oracle.LAYOUTS),
    features=st.integers(1, 40),
    outputs=st.sampled_from([1, 3]),
    kinds=st.lists(st.sampled_from(Kind), min_size=1, max_size=4),
    spare_inputs=st.sampled_from([0, 5, 70_000]),
    whole=st.booleans(),
    open_ends=st.booleans(),
    non_negative=st.booleans(),
)
def test_a_model_survives_its_blob_whose_size_is_known_beforehand(layout, **options):
    segments = 128 if layout == "wide" else 16
    model = oracle.random_model(layout=layout, segments=segments, **options)
    content = blob.to_bytes(model)
    again = blob.from_bytes(content)

    for field in ("tables", "bias", "columns", "open_ends", "threshold", "scale", "non_negative"):
        np.testing.assert_array_equal(getattr(again, field), getattr(model, field), strict=True)
    X = oracle.random_rows(model, 10)
    np.testing.assert_array_equal(oracle.encode(again, X), oracle.encode(model, X))
    np.testing.assert_array_equal(oracle.statuses(again, X), oracle.statuses(model, X))
    assert blob.to_bytes(again) == content
    encoder = blob.encoder_bytes(
        model.encoder.kinds, model.open_ends, model.columns, model.n_inputs
    )
    shape = options["features"], options["outputs"]
    assert len(content) == blob.size(layout, *shape, segments=segments, encoder_bytes=encoder)


def test_identity_encoders_and_a_full_set_of_columns_cost_nothing():
    model = oracle.random_model(layout="const16", features=300, kinds=[Kind.IDENTITY])
    assert len(blob.to_bytes(model)) == 48 + 300 * 16


def test_a_model_without_features_is_its_bias():
    model = oracle.random_model(features=0, spare_inputs=2)
    again = blob.from_bytes(blob.to_bytes(model))
    assert (again.tables.shape, again.n_inputs, again.bias[0]) == ((1, 0, 17), 2, model.bias[0])


@pytest.mark.parametrize("layout", oracle.LAYOUTS)
def test_blobs_of_format_1_still_open_and_give_their_scores(layout):
    """These files are in the field. A change that breaks this test needs a new format number."""
    content = (GOLDEN / f"{layout}.bin").read_bytes()
    known = json.loads((GOLDEN / f"{layout}.json").read_text())
    model = ikrt.load(GOLDEN / f"{layout}.bin")
    assert model.layout == layout
    assert model.scores(model.encode(np.array(known["rows"]))).tolist() == known["scores"]
    assert blob.to_bytes(model.fixed) == content


def test_every_flipped_bit_and_every_truncation_is_refused():
    content = blob.to_bytes(oracle.random_model(features=4, spare_inputs=1))
    for bit in range(8 * len(content)):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(BlobError, match="CHECKSUM" if bit >= 8 * 12 else "IKRT_ERR"):
            blob.from_bytes(bytes(damaged))
    for length in range(len(content)):
        with pytest.raises(BlobError, match="TRUNCATED"):
            blob.from_bytes(content[:length])
    with pytest.raises(BlobError, match="2 bytes follow"):
        blob.from_bytes(content + b"\r\n")
    with pytest.raises(BlobError, match="MAGIC"):
        blob.from_bytes(b"PK\x03\x04" + content[4:])
    with pytest.raises(BlobError, match="newer format"):
        blob.from_bytes(planted(content, 4, "B", 2))


def two_features(whole):
    """Columns at 78, tags at 82, an affine record at 84, one of knots at 96; 228 before the CRC."""
    knots = np.tile(np.arange(1, 18, dtype=np.float32) + (0 if whole else 0.5), (2, 1))
    encoder = Encoder(np.uint8([Kind.AFFINE, Kind.KNOTS]), knots)
    model = oracle.random_model(features=2, spare_inputs=2)
    return blob.to_bytes(replace(model, encoder=encoder, columns=np.int32([1, 3])))


@pytest.mark.parametrize(
    ("offset", "form", "value"),
    [
        pytest.param(5, "B", 3, id="layout"),
        pytest.param(5, "B", 0, id="another layout's size"),
        pytest.param(6, "B", 3, id="too few segments"),
        pytest.param(6, "B", 5, id="segments that only wide may have"),
        pytest.param(7, "B", 12, id="unknown flag"),
        pytest.param(12, "<I", 0, id="no inputs"),
        pytest.param(12, "<I", 1, id="fewer inputs than features"),
        pytest.param(12, "<I", 2**20 + 1, id="too many inputs"),
        pytest.param(16, "<I", 3, id="more features than tables"),
        pytest.param(20, "<H", 0, id="no outputs"),
        pytest.param(20, "<H", 4096, id="more outputs than tables"),
        pytest.param(22, "B", 1, id="a shared tag beside own tags"),
        pytest.param(23, "B", 1, id="reserved byte"),
        pytest.param(24, "<f", 0, id="zero scale"),
        pytest.param(24, "<f", -1, id="negative scale"),
        pytest.param(24, "<f", np.nan, id="NaN scale"),
        pytest.param(32, "<I", 2**32 - 1, id="descriptor that wraps"),
        pytest.param(36, "<I", 2**32 - 1, id="scanner that wraps"),
        pytest.param(40, "<i", 2**31 - 100, id="bias that overflows"),
        pytest.param(40, "<i", -(2**31), id="bias that is no score"),
        pytest.param(78, "<H", 3, id="repeated column"),
        pytest.param(80, "<H", 4, id="column outside the row"),
        pytest.param(82, "B", 17, id="unknown tag bit"),
        pytest.param(82, "B", 2, id="records too long"),
        pytest.param(83, "B", 1, id="records too short"),
        pytest.param(84, "<f", -np.inf, id="infinite first knot"),
        pytest.param(84, "<f", -0.0, id="negative zero"),
        pytest.param(88, "<f", -1, id="negative slope"),
        pytest.param(88, "<f", 1e-40, id="subnormal slope"),
        pytest.param(88, "<f", np.inf, id="infinite slope"),
        pytest.param(92, "<f", np.nan, id="NaN knot"),
        pytest.param(112, "<f", 1.0, id="decreasing knots"),
        pytest.param(224, "<f", np.inf, id="infinite last knot"),
    ],
)
def test_an_invalid_field_behind_a_valid_checksum_is_refused(offset, form, value):
    content = two_features(whole=False)
    assert len(content) == 232 and sealed(content[:-4]) == content
    with pytest.raises(BlobError, match="IKRT_ERR_CORRUPT"):
        blob.from_bytes(planted(content, offset, form, value))


def test_whole_knots_stay_where_float32_is_exact():
    for offset, knot in [(84, -(2**23) - 1), (224, 2**23 + 1)]:
        with pytest.raises(BlobError, match="IKRT_ERR_CORRUPT"):
            blob.from_bytes(planted(two_features(whole=True), offset, "<i", knot))


def test_slopes_that_the_host_would_derive_otherwise_are_refused():
    with pytest.raises(BlobError, match="scales"):
        blob.from_bytes(planted(two_features(whole=False), 88, "<f", 3.0))


@pytest.mark.parametrize("layout", oracle.LAYOUTS)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_loader_and_python_prove_the_same_bound(layout, sign):
    model = oracle.random_model(layout=layout, outputs=3)
    weight = 16 if layout == "linear16" else 1
    terms = weight * sum(max(abs(int(entry)) for entry in table) for table in model.tables[2])
    model.bias[2] = sign * (2**31 - 1 - terms)
    assert model.accumulator_bound() == 2**31 - 1
    content = blob.to_bytes(model)
    blob.from_bytes(content)

    model.bias[2] += sign
    with pytest.raises(InputError, match="2,147,483,648"):
        blob.to_bytes(model)
    with pytest.raises(BlobError, match="IKRT_ERR_CORRUPT"):
        blob.from_bytes(planted(content, 48, "<i", model.bias[2]))


def test_limits_are_named():
    with pytest.raises(InputError, match="4,097 classes"):
        blob.to_bytes(oracle.random_model(features=1, outputs=4097))
    with pytest.raises(InputError, match="1,048,577 columns"):
        blob.to_bytes(oracle.random_model(features=1, spare_inputs=2**20))
