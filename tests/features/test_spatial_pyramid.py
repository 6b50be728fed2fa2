import numpy as np
import pytest
from skimage.transform import downscale_local_mean

from ikrt.errors import InputError
from ikrt.features.spatial_pyramid import SpatialPyramid
from tests.features.test_oriented_edges import noise, thinned_energy


def test_rows_are_weighted_counts_of_edge_points():
    image = np.pad(noise(0, 40, 56), 20)  # no edge reaches the border, where pixels tie
    full, half = (thinned_energy(each) > 5 for each in (image, downscale_local_mean(image, 2)))
    expected = []
    for cells, weight in [(1, 1 / 8), (2, 1 / 8), (4, 1 / 4), (8, 1 / 2)]:
        counts = [
            points.reshape(cells, len(points) // cells, cells, -1, 8).sum((1, 3))
            for points in (full, half)
        ]
        expected += list(weight * np.concatenate([counts[0], 2 * counts[1]], axis=-1).ravel())
    row = SpatialPyramid(threshold=5).fit_transform([image])[0]
    np.testing.assert_allclose(row, expected / np.sum(expected), atol=1e-7)


def test_images_of_any_size():
    rows = SpatialPyramid().transform([noise(1, 77, 101), noise(2, 3, 5), np.ones((1, 1))])
    assert rows.shape == (3, 1360)
    assert rows.sum(axis=1) == pytest.approx([1, 1, 0])


def test_a_row_does_not_depend_on_the_other_images():
    images = [*noise(3, 40, 61, 45), noise(4, 9, 9)]
    alone = [SpatialPyramid().transform([image])[0] for image in images]
    np.testing.assert_array_equal(SpatialPyramid().transform(iter(images)), alone)


@pytest.mark.parametrize(
    ("options", "image", "message"),
    [
        ({}, np.zeros((9, 9, 3)), "image 1 must be grey"),
        ({}, np.full((9, 9), np.inf), "image 1 holds NaN"),
        ({"levels": 20}, np.zeros((9, 9)), "levels must be 1 to 6"),
        ({"threshold": 0}, np.zeros((9, 9)), "threshold above 0"),
    ],
)
def test_bad_input_is_named(options, image, message):
    with pytest.raises(InputError, match=message):
        SpatialPyramid(**options).transform([np.zeros((9, 9)), image])


def test_pixels_from_0_to_1_are_refused_rather_than_found_blank():
    with pytest.raises(InputError, match="multiply them by 255"):
        SpatialPyramid().transform([np.tri(32)])
    assert SpatialPyramid(threshold=0.05).transform([np.tri(32)]).any()
