"""The board's flat blob. docs/blob-format.md gives the bytes; the C loader validates them."""

import struct
import zlib
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import BlobError, InputError
from ikrt.features.descriptor import Descriptor
from ikrt.features.scanner import Scanner
from ikrt.runtime._loader import open_blob
from ikrt.runtime.frames import image_code
from ikrt.tables.encoder import SEGMENTS, Encoder, Kind
from ikrt.tables.fixed_model import FixedModel, Layout

MAGIC = b"IKRT"
FORMAT = 1
MAX_INPUTS = 2**20
MAX_OUTPUTS = 4096
MAX_BYTES = 2**32 - 1
MAX_SCORE = 2**31 - 1

_LAYOUTS: tuple[Layout, ...] = get_args(Layout)
_HEADER = struct.Struct("<4s4B3IHBxfi2I")
_CRC_BYTES = 4
_NON_NEGATIVE, _WHOLE_KNOTS, _OWN_TAGS = 1, 2, 4
_MAX_WHOLE_KNOT = 2**23
# A full record is knot 0, scale 0, ..., knot 15, scale 15, knot 16. Each kind keeps these words:
_WORDS = np.zeros((len(Kind), 2 * SEGMENTS + 1), bool)
_WORDS[Kind.AFFINE, [0, 1, -1]] = _WORDS[Kind.KNOTS] = _WORDS[Kind.STEP, [0, -1]] = True
_REFUSALS = {
    -4: "the blob is truncated (IKRT_ERR_TRUNCATED)",
    -5: "this is not an ikrt blob (IKRT_ERR_MAGIC)",
    -6: "the blob is damaged, or in a newer format than this ikrt reads (IKRT_ERR_VERSION)",
    -7: "the blob is damaged: its checksum is wrong (IKRT_ERR_CHECKSUM)",
}
_CORRUPT = "the blob is corrupt: a field is invalid (IKRT_ERR_CORRUPT)"


def size(
    layout: Layout,
    features: int,
    outputs: int = 1,
    *,
    segments: int = SEGMENTS,
    encoder_bytes: int = 0,
    descriptor_bytes: int = 0,
    scanner_bytes: int = 0,
) -> int:
    """The length of a blob, without building it."""
    table = {"const16": segments, "linear16": segments + 1, "wide": 2 * (segments + 1)}[layout]
    sections = encoder_bytes + descriptor_bytes + scanner_bytes
    return _HEADER.size + outputs * (4 + features * table) + sections + _CRC_BYTES


def encoder_bytes(
    kinds: NDArray[np.uint8],
    open_ends: NDArray[np.bool_],
    columns: NDArray[np.integer],
    n_inputs: int,
) -> int:
    """The length of the encoder section for these features."""
    records = 4 * int(_WORDS.sum(axis=1)[kinds].sum())
    return len(_column_list(columns, n_inputs)) + len(_tag_list(_tags(kinds, open_ends))) + records


def to_bytes(model: FixedModel) -> bytes:
    """Write a model's blob."""
    outputs, features, entries = model.tables.shape
    _check_limits(model)
    descriptor = b"" if model.descriptor is None else model.descriptor.to_bytes()
    scanner = b"" if model.scanner is None else model.scanner.to_bytes()
    tags = _tags(model.encoder.kinds, model.open_ends)
    own_tags = _tag_list(tags)
    records, whole = _records(model.encoder)
    sections = [
        model.bias.astype("<i4").tobytes(),
        model.tables.astype("<i2" if model.layout == "wide" else "i1", copy=False).tobytes(),
        descriptor,
        scanner,
        _column_list(model.columns, model.n_inputs),
        own_tags,
        records,
    ]
    header = _HEADER.pack(
        MAGIC,
        FORMAT,
        _LAYOUTS.index(model.layout),
        entries.bit_length() - 1,
        _NON_NEGATIVE * model.non_negative + _WHOLE_KNOTS * whole + _OWN_TAGS * bool(own_tags),
        _HEADER.size + sum(map(len, sections)) + _CRC_BYTES,
        model.n_inputs,
        features,
        outputs,
        0 if own_tags else tags.max(initial=0),
        model.scale,
        model.threshold,
        len(descriptor),
        len(scanner),
    )
    body = b"".join([header, *sections])
    return body + zlib.crc32(body).to_bytes(_CRC_BYTES, "little")


def view(blob: bytes) -> tuple[dict[str, int], dict[str, int]]:
    """The C loader's ikrt_model: its pointers as offsets (0 for NULL), and its other fields."""
    status, offsets, numbers = open_blob(blob)
    if status == 0 and offsets["descriptor"]:
        status = image_code.check_sections(blob)
    if status != 0:
        raise BlobError(_REFUSALS.get(status, _CORRUPT))
    return offsets, numbers


def from_bytes(blob: bytes) -> FixedModel:
    """Read a blob. A damaged one raises BlobError."""
    offsets, numbers = view(blob)
    _, _, layout, bits, flags, length, n_inputs, features, outputs, _, scale, threshold, _, _ = (
        _HEADER.unpack_from(blob)
    )
    if length != len(blob):
        raise BlobError(f"the blob is damaged: {len(blob) - length} bytes follow its end")

    def array(section: str, dtype: str, count: int) -> NDArray[Any]:
        return np.frombuffer(blob, dtype, count, offsets[section])

    def section(name: str) -> bytes:
        return blob[offsets[name] : offsets[name] + numbers[f"{name}_bytes"]]

    wide = _LAYOUTS[layout] == "wide"
    entries = 2**bits + (_LAYOUTS[layout] != "const16")
    tables = array("tables", "<i2" if wide else "i1", outputs * features * entries)
    tags = np.broadcast_to(array("tags", "u1", features if flags & _OWN_TAGS else 1), features)
    columns = np.arange(features)
    if numbers["column_bytes"]:
        columns = array("columns", f"<u{numbers['column_bytes']}", features)
    records = blob[offsets["records"] : -_CRC_BYTES]
    return FixedModel(
        layout=_LAYOUTS[layout],
        tables=tables.astype(tables.dtype.newbyteorder("=")).reshape(outputs, features, entries),
        bias=array("bias", "<i4", outputs).astype(np.int32),
        scale=scale,
        threshold=threshold,
        n_inputs=n_inputs,
        columns=columns.astype(np.int32),
        encoder=_read_records(records, tags & 3, bool(flags & _WHOLE_KNOTS)),
        open_ends=np.stack([tags & 4 > 0, tags & 8 > 0], axis=1),
        non_negative=bool(flags & _NON_NEGATIVE),
        descriptor=Descriptor.from_bytes(section("descriptor")) if offsets["descriptor"] else None,
        scanner=Scanner.from_bytes(section("scanner")) if offsets["scanner"] else None,
    )


def _check_limits(model: FixedModel) -> None:
    for what, amount, limit in [
        ("columns", model.n_inputs, MAX_INPUTS),
        ("classes", len(model.bias), MAX_OUTPUTS),
        ("bytes of tables", model.tables.nbytes, MAX_BYTES // 2),
        ("as its largest score", model.accumulator_bound(), MAX_SCORE),
    ]:
        if amount > limit:
            raise InputError(f"the model has {amount:,} {what}; a blob allows {limit:,}")


def _tags(kinds: NDArray[np.uint8], open_ends: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return (kinds + 4 * open_ends[:, 0] + 8 * open_ends[:, 1]).astype(np.uint8)


def _tag_list(tags: NDArray[np.uint8]) -> bytes:
    return b"" if (tags == tags[:1]).all() else tags.tobytes()


def _column_list(columns: NDArray[np.integer], n_inputs: int) -> bytes:
    if len(columns) == n_inputs:
        return b""
    return columns.astype("<u4" if n_inputs > 2**16 else "<u2").tobytes()


def _records(encoder: Encoder) -> tuple[bytes, bool]:
    """The records, and whether their knots are int32, which integer inputs handle fastest."""
    if not encoder.kinds.any():
        return b"", False
    kept = _WORDS[encoder.kinds]
    knots = np.where(kept[:, ::2], encoder.knots + np.float32(0), np.float32(0))  # -0 becomes 0
    whole = bool(((knots == np.rint(knots)) & (np.abs(knots) <= _MAX_WHOLE_KNOT)).all())
    words = np.empty(kept.shape, "<u4")
    words[:, ::2] = knots.astype("<i4" if whole else "<f4").view("<u4")
    words[:, 1::2] = encoder.scales.astype("<f4").view("<u4")
    return words[kept].tobytes(), whole


def _read_records(records: bytes, kinds: NDArray[np.uint8], whole: bool) -> Encoder:
    identity = Encoder.identity(len(kinds))
    if not records:
        return identity
    kept = _WORDS[kinds]
    words = np.zeros(kept.shape, "<u4")
    words[kept] = np.frombuffer(records, "<u4")
    stored = words.view("<i4" if whole else "<f4")[:, ::2].astype(np.float64)
    even = stored[:, :1] + (stored[:, -1:] - stored[:, :1]) * np.linspace(0, 1, SEGMENTS + 1)
    knots = np.where(kept[:, ::2], stored, np.minimum(even, stored[:, -1:]))
    knots = np.where(kinds[:, None] == Kind.IDENTITY, identity.knots, knots)
    encoder = Encoder(kinds, knots.astype(np.float32))
    # The host derives scales from knots, and would otherwise disagree with the board.
    if _records(encoder)[0] != records:
        raise BlobError("the blob is corrupt: its scales don't follow from its knots")
    return encoder
