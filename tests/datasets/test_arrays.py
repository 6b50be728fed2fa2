import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ikrt.datasets.columns import Schema
from ikrt.datasets.load import load
from ikrt.errors import InputError

X = np.array([[1.5, 2], [3, 4], [5, 6.5]])
Y = np.array([0, 1, 0])


def test_every_container_gives_the_same_table(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y)
    np.savez_compressed(tmp_path / "b.npz", data=X, target=Y[:, None].astype(float))
    np.save(tmp_path / "whole.npy", np.column_stack([X, Y]))
    np.save(tmp_path / "records.npy", np.rec.fromarrays([Y, *X.T], names="label,a,b"))
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", Y)
    frame = pd.DataFrame(X, columns=["a", "b"])
    for data in (
        *(tmp_path / name for name in ("a.npz", "b.npz", "whole.npy", "records.npy")),
        [tmp_path / "X.npy", tmp_path / "y.npy"],
        (X.tolist(), Y.tolist()),
        (sparse.csr_array(X), Y),
        (frame, pd.Series(Y)),
        frame.assign(id=list("pqr"), label=Y),
    ):
        table = load(data)
        assert (table.X.tolist(), table.y.tolist()) == (X.tolist(), Y.tolist())


def test_frames_are_matched_by_name_and_give_groups():
    frame = pd.DataFrame({"b": X[:, 1], "drive": list("ppq"), "a": X[:, 0]})
    table = load((frame, Y), group="drive", schema=Schema(2, ("a", "b")))
    assert (table.X.tolist(), table.groups.tolist()) == (X.tolist(), list("ppq"))


def test_images_in_an_archive_are_crops(tmp_path):
    colour = np.full((3, 8, 4, 3), 77, np.uint8)
    np.savez(tmp_path / "a.npz", images=colour, labels=["a", "b", "a"])
    crops = load(tmp_path / "a.npz")
    assert crops.size == (4, 8) and np.array_equal(crops.read(), colour[..., 0])


def test_pickles_are_never_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(tmp_path / "a.npy", np.array([[Trap(), 1]]))
    np.savez(tmp_path / "a.npz", X=X, y=np.array([Trap()] * 3))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="Python objects"):
            load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_every_truncation_is_refused(tmp_path, name):
    path = tmp_path / name
    np.save(path, X) if name.endswith("y") else np.savez_compressed(path, X=X, y=Y)
    content = path.read_bytes()
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=name):
            load(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, Y[:2]), "3 samples need 3 labels"),
        ((np.where(X == 4, np.nan, X), Y), r"row 1 \(from 0\), column 1"),
        ((X, ["a", None, "b"]), "label is missing"),
        ((pd.DataFrame({"a": Y, "colour": list("rgb")}), Y), "column 'colour'"),
        (([[1, 2], [3]], [0, 1]), "differ in size"),
        (42, "data is a path"),
    ],
)
def test_faults_are_named(data, message):
    with pytest.raises(InputError, match=message):
        load(data)
