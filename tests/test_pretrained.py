import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ikrt
from ikrt.datasets.images import find_images, read_image, resize
from ikrt.datasets.load import load
from ikrt.metrics.per_image import intersections
from ikrt.workflow.evaluate_detector import evaluate_detector

GOLDEN = Path(__file__).parent / "tables/golden"


@pytest.fixture(scope="module")
def people():
    return ikrt.load_pedestrian()


def with_float_scores(model):
    """The same detector, as evaluation sees it, with the curves as they were before rounding."""
    detector = model.detector

    def window_scores(frame):
        frame = np.ascontiguousarray(frame)
        search = detector.search(frame.shape, threshold=-np.inf, scale_step=1.2)
        hits = detector.hits(frame, search, padded=False)
        margins = detector.float_margins(frame, hits, model.float_model)
        return np.append(margins, np.full(hits.scanned - len(margins), -np.inf))

    shared = {name: getattr(model, name) for name in ("classes", "window_size", "object_size")}
    return SimpleNamespace(**shared, window_scores=window_scores, detect=model.float_detect)


def test_it_fits_48_kilobytes(people):
    assert people.model_bytes <= 48_000
    assert (people.classes[1], people.window_size) == ("person", (64, 128))


def test_a_detector_of_the_first_format_gives_the_same_boxes():
    y, x = np.mgrid[:90, :120]
    frame = ((x * x + 3 * x * y + 7 * y) // 11 % 256).astype(np.uint8)
    boxes = ikrt.load(GOLDEN / "detector.bin").detect(frame)
    np.testing.assert_array_equal(boxes, json.loads((GOLDEN / "detector.json").read_text()))


def test_inria_miss_rates(people, data_dir):
    inria = load(data_dir / "INRIAPerson")
    fixed = evaluate_detector(people, inria).miss_rates
    assert fixed[1e-4].value <= 0.03
    assert fixed[1e-6].value <= 0.10
    unrounded = evaluate_detector(with_float_scores(people), inria).miss_rates
    for rate, miss in fixed.items():
        assert miss.value == pytest.approx(unrounded[rate].value, abs=0.005)


def test_road_frames(people, data_dir):
    report = ikrt.evaluate(people, data_dir / "caltech-road")
    assert report.log_average_miss_rate.value <= 0.48


def test_it_finds_the_pedestrian_of_a_colour_street_photograph(people, data_dir):
    [frame] = load(data_dir / "samples/kitti")
    best = people.detect(read_image(frame.path))[:1]
    assert intersections(best, frame.boxes).item() > 0.9 * best[0, 2] * best[0, 3]


def test_a_cortex_m7_gives_the_same_boxes_within_its_budget(people, data_dir):
    street = find_images(data_dir / "caltech-road/images")[::32]
    frames = np.array([resize(read_image(path), (320, 240)) for path in street])
    report = ikrt.simulate(people, frames, "cortex-m7", ram="128K", threshold=-1)
    assert report.passed, report.failures
    assert report.samples == 4
