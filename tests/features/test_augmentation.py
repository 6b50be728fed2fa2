import numpy as np
import pytest

from ikrt.features.augmentation import CHANGES, augment


def squares(count=200):
    crops = np.full((count, 20, 14), 60, np.uint8)
    crops[:, 5:12, 2:8] = 180
    return crops


@pytest.mark.parametrize("name", [name for name in CHANGES if name != "mirror"])
def test_a_change_alters_crops_and_leaves_them_recognisable(name):
    crops = squares()
    copies = augment(crops, [name], seed=1)
    assert (copies.shape, copies.dtype) == (crops.shape, np.uint8)
    assert (copies != crops).any(axis=(1, 2)).mean() > 0.3
    assert min(np.corrcoef(copy.ravel(), crops[0].ravel())[0, 1] for copy in copies) > 0.7
    assert np.array_equal(copies, augment(crops, [name], seed=1))
    assert not np.array_equal(copies, augment(crops, [name], seed=2))


def test_a_mirror_is_exact_and_no_change_changes_nothing():
    crops = squares()
    copies = augment(crops, ["mirror"], seed=0)
    same, mirrored = ((copies == view).all(axis=(1, 2)) for view in (crops, crops[:, :, ::-1]))
    assert (same ^ mirrored).all() and 0.3 < mirrored.mean() < 0.8
    assert np.array_equal(augment(crops, [], seed=0), crops)


def test_black_and_white_saturate_and_do_not_wrap():
    crops = np.repeat(np.array([0, 255], np.uint8), 50 * 64).reshape(100, 8, 8)
    copies = augment(crops, list(CHANGES), seed=0)
    assert copies[:50].max() < 16 and copies[50:].min() > 240
