from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ikrt.datasets.types import Frame, Frames
from ikrt.errors import InputError
from ikrt.workflow.ground_truth import GroundTruth, centre_window, choose_label, crop_margin

SIZE = (640, 480)


def frame_of(label, box=(100, 100, 60, 100), ignore=False, visible=1.0):
    return Frame(Path(), np.array([box], float), (label,), np.array([ignore]), np.array([visible]))


@pytest.mark.parametrize(
    ("wanted", "frame", "fate"),
    [
        ("person", frame_of("person"), "counts"),
        ("person", frame_of("Pedestrian"), "counts"),
        ("person", frame_of("person", (5, 5, 20, 49.9998), visible=0.65), "counts"),
        ("person", frame_of("person", (615, 425, 20, 50)), "counts"),
        ("person", frame_of("person", (100, 100, 20, 49)), "ignored"),
        ("person", frame_of("person", (4, 100, 20, 50)), "ignored"),
        ("person", frame_of("person", (100, 426, 20, 50)), "ignored"),
        ("person", frame_of("person", visible=0.64), "ignored"),
        ("person", frame_of("person", ignore=True), "ignored"),
        ("person", frame_of("people"), "ignored"),
        ("person", frame_of("person?"), "ignored"),
        ("person", frame_of("horse", ignore=True), "background"),
        ("car", frame_of("car", (0, 0, 90, 50), visible=0.2), "counts"),
        ("car", frame_of("DontCare", ignore=True), "ignored"),
        ("car", frame_of("people"), "background"),
        ("car", frame_of("Van"), "background"),
        ("car", replace(frame_of("Van"), format="KITTI"), "ignored"),
    ],
)
def test_what_counts(wanted, frame, fate):
    objects, ignored = GroundTruth(wanted, 50).split(frame, SIZE)
    assert (len(objects), len(ignored)) == (fate == "counts", fate == "ignored")


def test_only_pedestrians_that_count_get_the_standard_aspect():
    pedestrians = GroundTruth("person", 50)
    assert pedestrians.split(frame_of("person"), SIZE)[0].tolist() == [[109.5, 100, 41, 100]]
    assert pedestrians.split(frame_of("people"), SIZE)[1].tolist() == [[100, 100, 60, 100]]
    assert GroundTruth("car", 50).split(frame_of("car"), SIZE)[0].tolist() == [[100, 100, 60, 100]]


def test_choosing_a_label():
    street = Frames(map(frame_of, ["Car", "Pedestrian", "DontCare"]))
    assert choose_label(street, "car", preferred="person") == "Car"
    assert choose_label(street, None, preferred="person") == "Pedestrian"
    assert choose_label(Frames(map(frame_of, ["person", "people"])), None, "object") == "person"
    with pytest.raises(InputError, match="--label: the labels are 'Car', 'DontCare'"):
        choose_label(street, None, preferred="object")
    with pytest.raises(InputError, match="no box is a 'bus'"):
        choose_label(street, "bus")
    with pytest.raises(InputError, match="no boxes"):
        choose_label(Frames([Frame(Path())]), None)


@pytest.mark.parametrize(
    ("sizes", "window", "margin"),
    [
        ({(96, 160)}, (64, 128), 16),
        ({(70, 134)}, (64, 128), 3),
        ({(96, 160), (70, 134)}, (64, 128), 0),
        ({(128, 256)}, (64, 128), 0),
        ({(32, 96)}, (64, 128), 0),
        ({(48, 48)}, (32, 32), 0),
    ],
)
def test_crop_margin(sizes, window, margin):
    assert crop_margin(sizes, window) == margin


def test_centre_window():
    crop = np.random.default_rng(0).integers(256, size=(134, 70), dtype=np.uint8)
    np.testing.assert_array_equal(centre_window(crop, (64, 128), 1), crop[3:-3, 3:-3])
    np.testing.assert_array_equal(centre_window(crop, (74, 138), 1), np.pad(crop, 2, "edge"))
    halved, mirrored = (centre_window(each, (32, 64), 0.5) for each in (crop, crop[:, ::-1]))
    np.testing.assert_allclose(halved.astype(int), mirrored[:, ::-1], atol=1)
