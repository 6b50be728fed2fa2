"""Saving and loading, of good files and of bad ones."""

import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ikrt import BlobError, InputError, Model, load
from ikrt.tables import model_file
from tests.runtime import oracle

# Written by version 0.1.0. Never write it again: every later version must open these bytes.
GOLDEN = Path(__file__).with_name("golden") / "version_1.ikrt"
ROWS = [[3, 0.5, 9, 10, 0], [200, -1.25, 9, 0.01, 1], [90, 2, 9, 400, 1]]


def rezipped(tmp_path, compression=zipfile.ZIP_STORED, header=None, **members):
    """The golden file with members, or entries of its JSON, replaced behind valid checksums."""
    with zipfile.ZipFile(GOLDEN) as golden:
        contents = {name: golden.read(name) for name in golden.namelist()}
    contents["model.json"] = json.dumps(json.loads(contents["model.json"]) | (header or {}))
    contents |= {f"{name}.npy": content for name, content in members.items()}
    with zipfile.ZipFile(tmp_path / "changed.ikrt", "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return tmp_path / "changed.ikrt"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_the_first_versions_file_still_opens():
    model = load(GOLDEN)
    assert model.feature_names == ["level", "yaw", "unused", "pressure", "brake"]
    assert model.provenance["note"] == "golden"
    assert model.scores(model.encode(ROWS)).tolist() == [-1512, 4486, 869]
    assert model.predict(ROWS).tolist() == ["clear", "fault", "fault"]
    assert_allclose(model.float_decision_function(ROWS), [-0.8417, 2.1075, 0.3248], atol=1e-4)


def test_saving_a_loaded_model_gives_the_same_bytes(tmp_path):
    load(GOLDEN).with_provenance().save(tmp_path / "m.ikrt")
    assert (tmp_path / "m.ikrt").read_bytes() == GOLDEN.read_bytes()


def test_standard_tools_read_it_and_may_zip_it_anew(tmp_path):
    model = load(rezipped(tmp_path, zipfile.ZIP_DEFLATED))
    with np.load(GOLDEN, allow_pickle=False) as archive:
        assert_array_equal(archive["curves"], model.float_model.curves)
        assert archive["model.bin"] == model.to_bytes()


@pytest.mark.parametrize(
    "classes",
    [
        [3, 7],
        np.array([1, -1], np.int8),
        np.array([0, 2**64 - 1], np.uint64),
        [False, True],
        np.array([0.1, 2], np.float32),
        ["Fußgänger", '*/ "<script>'],
        np.array(["1", "2"], object),
        np.array([np.int64(1), "b"], object),
    ],
)
def test_labels_keep_their_type(tmp_path, classes):
    fixed = oracle.random_model()
    Model(fixed, classes=classes).save(tmp_path / "m.ikrt")
    X = oracle.random_rows(fixed)
    expected = np.asarray(classes)[oracle.predict(fixed, oracle.encode(fixed, X))]
    assert_array_equal(load(tmp_path / "m.ikrt").predict(X), expected, strict=True)


def test_a_blob_opens_and_predicts_class_indices(tmp_path):
    model = load(GOLDEN)
    (tmp_path / "m.bin").write_bytes(model.to_bytes())
    bare = load(str(tmp_path / "m.bin"))
    assert_array_equal(model.classes[bare.predict(ROWS)], model.predict(ROWS))
    with pytest.raises(InputError, match="no float model"):
        bare.float_predict(ROWS)


def test_provenance_takes_numpy_values_but_not_any_object(tmp_path):
    model, path = load(GOLDEN), tmp_path / "m.ikrt"
    model.with_provenance(recall=np.array([0.5, 1]), rows=np.int64(3)).save(path)
    with pytest.raises(InputError, match="JSON"):
        model.with_provenance(function=print).save(path)
    assert load(path).provenance == model.provenance | {"recall": [0.5, 1], "rows": 3}


def test_every_truncation_is_refused():
    content = GOLDEN.read_bytes()
    for length in range(2, len(content)):
        with pytest.raises(BlobError):
            model_file.unpack(content[:length])


def test_no_changed_byte_changes_the_model():
    """A change is refused, unless it falls on something that isn't read, such as a date."""
    content, refused = GOLDEN.read_bytes(), 0
    for position in range(2, len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 1 << position % 8
        try:
            contents = model_file.unpack(bytes(damaged))
        except BlobError:
            refused += 1
        else:
            assert model_file.pack(contents) == content
    assert refused > 0.8 * len(content)


@pytest.mark.parametrize("content", [b"", b"P", b"PK", b"speed,brake\n1,0\n" * 9, npy(np.ones(9))])
def test_other_files_are_refused_by_name(tmp_path, content):
    (tmp_path / "other.ikrt").write_bytes(content)
    with pytest.raises(BlobError, match=r"other\.ikrt: "):
        load(tmp_path / "other.ikrt")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 2, "classes": "new"}}, "version 2.*upgrade"),
        ({"header": {"format": "other"}}, "not an ikrt model"),
        ({"header": {"classes": {"dtype": "int64", "labels": [1, 2, 3]}}}, "labels don't match"),
        ({"header": {"classes": {"dtype": "U999999999", "labels": ["a", "b"]}}}, "damaged"),
        ({"header": {"feature_names": ["a"]}}, "names don't match"),
        ({"header": {"provenance": 3}}, "damaged"),
        ({"columns": npy(np.array([0, 1, 2, 99], np.int32))}, "curves don't match"),
        ({"curves": npy(np.zeros((1, 4, 18)))}, "shape"),
        ({"bias": npy(np.array([np.nan]))}, "invalid"),
        ({"bias": npy(np.array([{}]))}, "holds object"),
        ({"bias": npy(np.ones(1)).replace(b"(1,), }         ", b"(9999999999,), }")}, "damaged"),
    ],
)
def test_invalid_content_behind_valid_checksums_is_refused(tmp_path, changes, message):
    with pytest.raises(BlobError, match=message):
        load(rezipped(tmp_path, **changes))


def test_oversized_files_are_refused_before_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_FILE_BYTES", 10**6)
    (tmp_path / "large.ikrt").write_bytes(bytes(10**7))
    packed = rezipped(tmp_path, zipfile.ZIP_DEFLATED, curves=bytes(10**7))
    tracemalloc.start()
    for path, message in (tmp_path / "large.ikrt", "at most 1,000,000"), (packed, "unpack to"):
        with pytest.raises(BlobError, match=message):
            load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6
