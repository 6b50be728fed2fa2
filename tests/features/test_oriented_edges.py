import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from ikrt.features import _edge_energy, oriented_edges
from ikrt.features.oriented_edges import REACH, oriented_filter, pool_edges


def thinned_energy(image):
    """(height, width, 8), by SciPy's filters and its interpolation along each normal."""
    padded = np.pad(image.astype(float), REACH + 1, "symmetric")
    planes = []
    for index in range(8):
        energy = np.abs(signal.correlate2d(padded, oriented_filter(index), "valid"))
        normal = np.round([np.sin(np.pi * index / 8), np.cos(np.pi * index / 8)], 12)
        step = normal / np.abs(normal).max()
        ahead, behind = (ndimage.shift(energy, way * step, order=1) for way in (1, -1))
        planes.append(np.where((energy >= ahead) & (energy >= behind), energy, 0)[1:-1, 1:-1])
    return np.stack(planes, axis=-1)


def noise(seed, *shape):
    return np.random.default_rng(seed).uniform(0, 255, shape).astype(np.float32)


@given(st.integers(3, 40), st.integers(3, 40))
def test_pixels_agree_with_scipy(height, width):
    image = noise(0, height, width)
    found = pool_edges(image[None], np.arange(height + 1), np.arange(width + 1))[0]
    # A pixel on the border ties with its mirror image, so rounding decides whether it is a peak.
    inside = np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(found[inside], thinned_energy(image)[inside], atol=1e-4)


def test_a_threshold_counts_the_peaks_above_it():
    image = noise(1, 30, 30)
    counts = pool_edges(image[None], np.array([1, 29]), np.array([1, 1, 29]), threshold=15)[0, 0]
    assert not counts[0].any()
    assert counts[1].tolist() == (thinned_energy(image)[1:-1, 1:-1] > 15).sum((0, 1)).tolist()


def test_the_profile_is_the_hilbert_transform_of_a_second_derivative():
    x = np.arange(-2000, 2000) / 10
    expected = signal.hilbert((x**2 - 1) * np.exp(-(x**2) / 2)).imag[1970:2031:10]
    profile = oriented_filter(0)[REACH, REACH - 3 : REACH + 4]
    np.testing.assert_allclose(profile / profile[4], expected / expected[4], atol=1e-4)


@pytest.mark.parametrize("index", range(8))
def test_an_edge_excites_its_own_orientation_most(index):
    y, x = np.mgrid[-30:30, -30:30]
    edge = np.tanh(x * np.cos(np.pi * index / 8) + y * np.sin(np.pi * index / 8))
    middle = np.array([20, 40])
    assert pool_edges(edge[None].astype(np.float32), middle, middle).argmax() == index


def test_the_portable_build_gives_the_same_bits(monkeypatch):
    arguments = noise(2, 2, 36, 18), np.arange(0, 37, 3), np.arange(0, 19, 3)
    fastest = pool_edges(*arguments)
    monkeypatch.setattr(oriented_edges, "_edge_energy", _edge_energy)
    np.testing.assert_array_equal(pool_edges(*arguments), fastest)
