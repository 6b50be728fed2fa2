import numpy as np
import pytest

from ikrt.datasets import types
from ikrt.datasets.load import load
from ikrt.datasets.types import Frames, is_labelled
from ikrt.errors import InputError
from tests.datasets.samples import bars, write_bars, write_image, write_text
from tests.datasets.test_boxes import INRIA


def test_class_folders_keep_file_order_and_sources(tmp_path):
    folders = [write_bars(tmp_path / str(seed), 12, seed) for seed in (0, 1)]
    write_text(folders[0] / "README.txt", "two classes")
    write_text(folders[0] / "lying/Thumbs.db", "")
    write_image(folders[0] / ".cache/a.png")
    crops = load(folders)
    expected = np.concatenate([bars(upright, 12, seed) for seed in (0, 1) for upright in (0, 1)])
    assert np.array_equal(crops.read(), expected)
    assert np.array_equal(np.concatenate(list(crops.batches(n=5))), expected)
    assert crops.y.tolist() == (["lying"] * 12 + ["upright"] * 12) * 2
    assert crops.sources.tolist() == [0] * 24 + [1] * 24


def test_mixed_sizes_are_scaled_to_the_commonest(tmp_path):
    write_image(write_bars(tmp_path, 3) / "lying/big.JPG", size=(50, 90))
    crops = load(tmp_path).read()
    assert crops.shape == (7, 36, 18) and (crops[3] == 90).all()


def test_flat_folders_are_classes_or_unlabelled(tmp_path):
    write_bars(tmp_path, 2)
    assert load([tmp_path / "upright", tmp_path / "lying"]).y[0] == "upright"
    assert not is_labelled(load(tmp_path / "lying"))


def test_a_damaged_crop_is_named(tmp_path):
    write_text(write_bars(tmp_path, 3) / "lying/1.pgm", "P5\n18 36\n255\nshort")
    with pytest.raises(InputError, match=r"1\.pgm is damaged"):
        load(tmp_path).read((18, 36))


def test_too_many_pixels_are_refused_before_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(types, "MAX_CROP_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        load(write_bars(tmp_path, 2)).read()


def test_splits_are_not_taken_for_classes(tmp_path):
    folders = [write_bars(tmp_path / name, 1) for name in ("1", "T1")]
    with pytest.raises(InputError, match="several data sets"):
        load(tmp_path)
    with pytest.raises(InputError, match="given twice"):
        load([folders[0], folders[1] / ".." / "1"])


@pytest.mark.parametrize("names", [("neg", "pos"), ("Negatives", "Positives")])
def test_positives_and_negatives_by_their_usual_names(tmp_path, names):
    windows = load(write_bars(tmp_path, 1, names=names))
    assert windows.positives == [tmp_path / names[1] / "0.pgm"]
    assert tuple(windows.as_crops().y) == names


def test_the_original_inria_layout(tmp_path):
    for folder in (
        "96X160H96/Train/pos",
        "70X134H96/Test/pos",
        "Train/neg",
        "Test/neg",
        "Train/pos",
    ):
        write_image(tmp_path / folder / "f.png", np.zeros((100, 200, 4), np.uint8))
    write_text(tmp_path / "Train/annotations/f.txt", INRIA.encode("latin-1"))
    write_text(tmp_path / "train_64x128_H96/pos.lst", "train/pos/f.png\n" * 2)
    (tmp_path / "train_64x128_H96/pos").symlink_to("../96X160H96/Train/pos")
    (tmp_path / "train_64x128_H96/neg").symlink_to("../Train/neg")

    whole, linked = load(tmp_path), load(tmp_path / "train_64x128_H96")
    assert whole.positives == [tmp_path / "96X160H96/Train/pos/f.png"]
    assert whole.test_negatives == [tmp_path / "Test/neg/f.png"]
    assert (len(linked.positives), linked.mirrored, linked.object_size) == (1, True, (40, 96))
    frames = load(tmp_path / "Train")
    assert isinstance(frames, Frames)
    assert [(f.path.parent.name, len(f.boxes)) for f in frames] == [("neg", 0), ("pos", 1)]


def test_real_layouts(data_dir):
    daimler = load(data_dir / "DC-ped-dataset_base/1")
    classes, counts = np.unique(daimler.y, return_counts=True)
    assert (classes[1], counts.tolist(), daimler.size) == ("ped_examples", [5000, 4800], (18, 36))
    inria = load(data_dir / "INRIAPerson")
    parts = (inria.positives, inria.negatives, inria.test_positives, inria.test_negatives)
    assert list(map(len, parts)) == [2416, 1218, 1126, 453]
