import numpy as np
import pytest
from sklearn.base import clone

from ikrt.errors import InputError
from ikrt.features.edge_energy import EdgeEnergy
from tests.features.test_oriented_edges import noise, thinned_energy

DAIMLER = {"cells": (18, 9, 3), "block": 18}


def tiles(planes, side):
    return planes.reshape(len(planes) // side, side, -1, side, 8)


@pytest.mark.parametrize(
    ("height", "width", "options", "features"), [(128, 64, {}, 1360), (36, 18, DAIMLER, 656)]
)
def test_the_papers_descriptors_step_by_step(height, width, options, features):
    descriptor, crop = EdgeEnergy(**options, margin=2), noise(0, height + 4, width + 4)
    blocks = tiles(thinned_energy(crop)[2:-2, 2:-2], descriptor.block)
    shares = (blocks / blocks.sum((1, 3, 4), keepdims=True)).reshape(height, width, 8)
    expected = [
        tiles(shares, side).sum((1, 3)).ravel() / 4 ** (len(descriptor.cells) - level)
        for level, side in enumerate(descriptor.cells, 1)
    ]
    rows = clone(descriptor).fit_transform([crop])
    assert rows.shape == (1, features)
    np.testing.assert_allclose(rows[0], np.concatenate(expected), atol=1e-6)


def test_a_window_of_a_frame_equals_its_crop_with_enough_margin():
    frame = noise(1, 70, 61)
    crop = frame[None, 15 - 10 : 15 + 46, 12 - 10 : 12 + 28]
    descriptor = EdgeEnergy(**DAIMLER, margin=10).fit(crop)
    windows = descriptor.windows(frame)
    assert windows.shape == (12, 15, 656)
    np.testing.assert_array_equal(windows[5, 4], descriptor.transform(crop)[0])


@pytest.mark.parametrize(
    ("height", "width", "windows"), [(1, 1, 0), (128, 63, 0), (128, 64, 1), (101, 77, 0)]
)
def test_small_frames(height, width, windows):
    descriptor = EdgeEnergy().fit(np.zeros((1, 128, 64)))
    assert descriptor.windows(noise(2, height, width)).size == windows * 1360


def test_brightness_and_contrast_change_nothing_and_a_flat_crop_is_zero():
    crop = np.floor(noise(3, 36, 18) / 4)
    rows = EdgeEnergy(**DAIMLER).fit_transform(np.uint8([crop, 2 * crop + 50, 0 * crop + 9]))
    np.testing.assert_array_equal(rows[0], rows[1])
    assert rows[0].any()
    assert not rows[2].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "18x36 window can't be tiled"),
        ({"cells": (9, 6), "block": 18}, "multiples of the last, 6"),
        ({"cells": ()}, "whole numbers"),
        ({"cells": (4.5,)}, "whole numbers"),
        ({**DAIMLER, "margin": -9}, "margin 0 or more"),
        ({**DAIMLER, "margin": 9}, "0x18 window"),
    ],
)
def test_impossible_layouts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        EdgeEnergy(**options).fit(np.zeros((1, 36, 18)))
