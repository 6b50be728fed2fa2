"""Suard's descriptors against scikit-image's HOG with the same cells, blocks and bins as set B."""

import numpy as np
import pytest
from skimage.feature import hog

from ikrt.features.suard import GradientNorm, HaarWavelets, HogDalal, HogShashua, Pixels

DESCRIPTORS = [Pixels, GradientNorm, HaarWavelets, HogShashua, HogDalal]


@pytest.fixture(params=[1, 200])
def crops(request, benchmark):
    benchmark.group = f"describe as Suard does, {request.param} x 64x128"
    return np.random.default_rng(0).integers(0, 256, (request.param, 128, 64), np.uint8)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_descriptor(benchmark, crops, descriptor):
    benchmark.extra_info["who"] = f"ikrt {descriptor.__name__}"
    benchmark.pedantic(descriptor().fit(crops).transform, (crops,), rounds=20)


def test_scikit_image(benchmark, crops):
    benchmark.extra_info["who"] = "scikit-image HOG"
    benchmark.pedantic(lambda: [hog(crop, 4, (8, 8), (2, 2), "L2") for crop in crops], rounds=5)
