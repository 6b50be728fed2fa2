import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ikrt import InputError
from ikrt.features.descriptor import FEATURE, GREY, PATTERNS, SHAPE, Descriptor, Grid
from ikrt.features.pool import MAX_POOL, best_zoom, crop_pool, window_pool
from tests.runtime import image_oracle
from tests.runtime.image_oracle import texture

SIZES = [(8, 8), (18, 36), (25, 25), (33, 47), (64, 128), (256, 9), (200, 256)]


def enlarging_pool(width, height):
    return crop_pool(width, height, best_zoom(width, height))


def some(pool, count=300, seed=0):
    return pool.take(np.random.default_rng(seed).permutation(len(pool))[:count])


@pytest.mark.usefixtures("image_build")
@pytest.mark.parametrize("make_pool", [crop_pool, enlarging_pool, window_pool])
@pytest.mark.parametrize("size", SIZES)
def test_codes_equal_the_oracle(make_pool, size):
    descriptor, rng = some(make_pool(*size)), np.random.default_rng(1)
    extremes = rng.integers(0, 2, size[::-1], np.uint8) * 255
    for crop in (texture(rng, *size[::-1]), extremes, np.full(size[::-1], 255, np.uint8)):
        expected = image_oracle.describe(descriptor, crop)
        np.testing.assert_array_equal(descriptor.transform(crop[None])[0], expected)
    batch = [texture(rng, *size[::-1]) for _ in range(19)]  # a group of crops, and a few more
    singly = [descriptor.transform(crop[None])[0] for crop in batch]
    np.testing.assert_array_equal(descriptor.transform(batch), singly)


@pytest.mark.usefixtures("image_build")
@pytest.mark.parametrize("cell", [1, 2])  # plain C, and the vector kernel
def test_every_gradient_pair_votes_for_the_orientations_around_it(cell):
    dx, dy = np.mgrid[-255:256, -255:256].reshape(2, -1)
    crops = np.zeros((len(dx), 4, 4), np.uint8)
    crops[:, 1, 2], crops[:, 1, 0] = dx.clip(0), (-dx).clip(0)
    crops[:, 2, 1], crops[:, 0, 1] = dy.clip(0), (-dy).clip(0)
    shapes = np.array([(1, 1, 100, (0,) * 5, (0,) * 5)], SHAPE)
    features = np.array([(channel, 0, 0, 0) for channel in range(1, 9)], FEATURE)
    codes = Descriptor(Grid(4, 4, 1, 1, cell, 1, 1, 1, 0), shapes, features).transform(crops)

    p = crops.astype(np.int32)
    inside = np.s_[..., :cell, :cell]
    votes = image_oracle.votes(
        (p[:, 1:-1, 2:] - p[:, 1:-1, :-2])[inside], (p[:, 2:, 1:-1] - p[:, :-2, 1:-1])[inside]
    )
    sums = votes.sum(axis=(2, 3)).T * [2, 4, 3, 4, 2, 4, 3, 4] // 2
    np.testing.assert_array_equal(codes, 256 * sums // (sums + 100))


def test_the_oracles_votes_add_up_to_the_gradient():
    dx, dy = np.mgrid[1:256, 0:256]
    rebuilt = np.einsum("kij,kc->cij", image_oracle.votes(dx, dy), image_oracle.DIRECTIONS[:8])
    np.testing.assert_array_equal(rebuilt, [dx, dy])


@settings(max_examples=12)
@given(st.integers(8, 90), st.integers(8, 90))
def test_a_detectors_features_ignore_what_surrounds_the_window(width, height):
    descriptor = some(window_pool(width, height))
    grid = descriptor.grid
    crop = texture(np.random.default_rng(width), height + 2, width + 2)
    wider = Grid(width + 2, height + 2, grid.left + 1, grid.top + 1, *list(vars(grid).values())[4:])
    in_context = Descriptor(wider, descriptor.shapes, descriptor.features).transform(crop[None])
    np.testing.assert_array_equal(descriptor.transform(crop[None, 1:-1, 1:-1]), in_context)


def test_a_section_reads_back():
    descriptor = some(crop_pool(18, 36), 40)
    copy = Descriptor.from_bytes(descriptor.to_bytes())
    assert copy.grid == descriptor.grid
    np.testing.assert_array_equal(copy.features, descriptor.features)
    np.testing.assert_array_equal(copy.shapes, descriptor.shapes)
    assert len(descriptor.to_bytes()) <= crop_pool(18, 36).largest_section(40)


def test_only_the_channels_in_use_are_computed():
    pool = window_pool(32, 64)
    patterns = pool.take(np.flatnonzero(pool.features["channel"] == PATTERNS[3]))
    assert (patterns.channels, patterns.planes.tolist()) == (("lbp",), [PATTERNS[3]])
    assert patterns.workspace_bytes < pool.workspace_bytes / 3
    grey = pool.take(np.flatnonzero(pool.features["channel"] == GREY))
    assert grey.channels == ("gradient", "grey")  # grey levels are measured against contrast


def test_sizes_are_checked_and_pools_are_bounded():
    assert len(window_pool(256, 256)) <= MAX_POOL
    for size in [(7, 20), (20, 257)]:
        with pytest.raises(InputError, match="8 to 256"):
            crop_pool(*size)
    with pytest.raises(InputError, match=r"\(n, 36, 18\)"):
        crop_pool(18, 36).transform(np.zeros((2, 18, 36), np.uint8))
