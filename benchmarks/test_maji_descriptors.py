"""The host descriptors of Maji's experiments against scikit-image's HOG."""

import numpy as np
import pytest
from skimage import data
from skimage.feature import hog

from ikrt.features.edge_energy import EdgeEnergy
from ikrt.features.spatial_pyramid import SpatialPyramid

# For each crop size: the edge energy's settings, and the side of a HOG cell. HOG has Dalal's cells
# on his window, and on the small one the 6 px cells that make it cheapest of the usual choices.
SETTINGS = {(64, 128): (EdgeEnergy(), 8), (18, 36): (EdgeEnergy((18, 9, 3), 18), 6)}
CASES = [(64, 128, 1), (64, 128, 200), (18, 36, 200)]


def crops_for(benchmark, who, width, height, count):
    benchmark.group = f"describe, {count} crop{'s' * (count > 1)} of {width}x{height}"
    benchmark.extra_info["who"] = who
    photograph = data.camera()
    return np.array([photograph[i : i + height, i : i + width] for i in range(100, 100 + count)])


@pytest.mark.parametrize(("width", "height", "count"), CASES)
def test_edge_energy(benchmark, width, height, count):
    crops = crops_for(benchmark, "ikrt edge energy", width, height, count)
    benchmark(SETTINGS[width, height][0].fit(crops).transform, crops)


@pytest.mark.parametrize(("width", "height", "count"), CASES)
def test_spatial_pyramid(benchmark, width, height, count):
    crops = crops_for(benchmark, "ikrt spatial pyramid", width, height, count)
    benchmark(SpatialPyramid().transform, crops)


@pytest.mark.parametrize(("width", "height", "count"), CASES)
def test_scikit_image_hog(benchmark, width, height, count):
    crops = crops_for(benchmark, "scikit-image HOG", width, height, count)
    cell = SETTINGS[width, height][1]
    benchmark(lambda: [hog(crop, 9, (cell, cell), (2, 2)) for crop in crops])
