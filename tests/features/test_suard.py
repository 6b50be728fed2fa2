import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import correlate1d
from skimage.feature import hog
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from ikrt.errors import InputError
from ikrt.features.suard import GradientNorm, HaarWavelets, HogDalal, HogShashua, Pixels

ALL = [Pixels(), GradientNorm(), HaarWavelets(), HogShashua(), HogDalal()]


def random_crops(n=3, height=128, width=64, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (n, height, width), dtype=np.uint8)


def gradients(crop):
    dy, dx = (correlate1d(crop.astype(float), [-1, 0, 1], axis) for axis in (0, 1))
    dy[[0, -1]] = dx[:, [0, -1]] = 0
    return dx, dy


def skimage_hog(crops, d):
    return [hog(crop, d.bins, (d.cell,) * 2, (d.block,) * 2, "L2") for crop in crops]


@pytest.mark.parametrize(
    ("name", "cells"), [("A", 128), ("B", 420), ("C", 32), ("D", 84), ("E", 8), ("F", 12)]
)
def test_hog_sets_have_the_papers_cells_and_scikit_images_values(name, cells):
    crops = random_crops(11)
    descriptor = HogDalal.parameter_set(name)
    rows = descriptor.fit_transform(crops)
    assert len(descriptor.cells_) == cells
    np.testing.assert_array_equal(np.bincount(descriptor.groups_), np.full(cells, 4))
    np.testing.assert_allclose(rows, skimage_hog(crops, descriptor), atol=1e-5)


@given(
    st.integers(1, 6),
    st.integers(1, 3),
    st.sampled_from([1, 2, 4, 6, 9, 12]),
    st.integers(18, 40),
    st.integers(18, 40),
)
def test_hog_of_any_shape_equals_scikit_images(cell, block, bins, height, width):
    crops = random_crops(2, height, width, seed=height) // 32  # few levels: many exact diagonals
    descriptor = HogDalal(cell, block, bins)
    expected = skimage_hog(crops, descriptor)
    np.testing.assert_allclose(descriptor.fit_transform(crops), expected, atol=1e-5)


def test_pixels_and_gradient_norm():
    crops = random_crops(2, 9, 7)
    np.testing.assert_array_equal(Pixels().fit_transform(crops), crops.reshape(2, -1))
    expected = [np.hypot(*gradients(crop)).ravel() for crop in crops]
    np.testing.assert_allclose(GradientNorm().fit_transform(crops), expected, rtol=1e-6)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_haar_coefficients_are_products_with_the_wavelets_in_their_cells(scale):
    crops = random_crops(1, 37, 22)
    descriptor = HaarWavelets(scale)
    row = descriptor.fit_transform(crops)[0]
    side = 2**scale
    step, flat = np.repeat([1, -1], side // 2), np.ones(side)
    wavelets = np.array([np.outer(flat, step), np.outer(step, flat), np.outer(step, step)]) / side
    assert descriptor.cells_[1].tolist() == [side // 4, 0, side, side]
    for cell, (x, y, w, h) in enumerate(descriptor.cells_):
        expected = (wavelets * crops[0, y : y + h, x : x + w]).sum(axis=(1, 2))
        np.testing.assert_allclose(row[descriptor.groups_ == cell], expected, atol=1e-3)
    np.testing.assert_array_equal(HaarWavelets(scale, False).fit_transform(crops)[0], abs(row))


@pytest.mark.parametrize(
    ("descriptor", "shape", "cells_together"),
    [(HogShashua(), (128, 64), 4), (HogShashua(), (36, 18), 4), (HogDalal(), (40, 30), 4)],
)
def test_histograms_are_those_of_the_boxes_in_cells(descriptor, shape, cells_together):
    crops = random_crops(1, *shape)
    row = descriptor.fit_transform(crops)[0]
    dx, dy = gradients(crops[0])
    angles, lengths = np.degrees(np.arctan2(dy, dx)).round(9) % 180, np.hypot(dx, dy)
    boxes = [np.s_[y : y + h, x : x + w] for x, y, w, h in descriptor.cells_]
    cells = [
        np.histogram(angles[b], descriptor.bins, (0, 180), weights=lengths[b])[0] for b in boxes
    ]
    blocks = np.reshape(cells, (-1, cells_together * descriptor.bins))
    blocks /= np.linalg.norm(blocks, axis=1, keepdims=True)
    np.testing.assert_allclose(row, blocks.ravel(), atol=1e-6)


@pytest.mark.parametrize("descriptor", ALL, ids=repr)
def test_memory_order_dtype_and_batching_change_nothing(descriptor):
    crops = random_crops(19)
    descriptor = clone(descriptor)
    rows = descriptor.fit_transform(crops)
    assert rows.dtype == np.float32
    assert rows.shape == (19, len(descriptor.groups_))
    for same in (np.asfortranarray(crops), crops.astype(float), list(crops)):
        np.testing.assert_array_equal(descriptor.transform(same), rows)
    np.testing.assert_array_equal(descriptor.transform(crops[18:]), rows[18:])
    assert descriptor.transform(crops[:0]).shape == (0, rows.shape[1])
    assert not descriptor.transform(np.zeros_like(crops)).any()


def test_works_in_a_pipeline():
    crops = random_crops(40, 32, 16) // 4
    y = np.arange(40) % 2
    crops[y == 1, :, 8:] += 190
    pipeline = make_pipeline(HogDalal(), LinearSVC()).fit(crops[:20], y[:20])
    assert pipeline.score(crops[20:], y[20:]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pixels().fit(np.zeros((2, 8, 8, 3))), "grey crops"),
        (lambda: Pixels().fit([np.zeros((8, 8)), np.zeros((8, 9))]), "one size"),
        (lambda: Pixels().fit(np.zeros((1, 8, 8))).transform(np.zeros((1, 8, 9))), "9x8, not 8x8"),
        (lambda: Pixels().fit_transform([[[0.0]], [[np.nan]]]), "crop 1 holds NaN"),
        (lambda: HogDalal().fit(np.zeros((1, 15, 64))), "at least 16x16"),
        (lambda: HogDalal(cell=0).fit(random_crops()), "cell must be"),
        (lambda: HaarWavelets(1).fit(random_crops()), "scale must be"),
        (lambda: HogDalal.parameter_set("G"), "unknown parameter set"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
