import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage

from ikrt.datasets.load import load
from ikrt.datasets.types import Frame, Frames, Windows
from ikrt.errors import InputError
from ikrt.parallel import workers
from ikrt.workflow.evaluate_detector import PLOT_FILES, evaluate_detector
from tests.runtime.image_oracle import random_detector, texture, without_gates


class Brightness:
    """Finds bright patches. Its scores are grey levels less 100, and it rejects black early."""

    classes = np.array(["background", "lamp"])
    window_size = object_size = (8, 16)

    def window_scores(self, frame):
        means = sliding_window_view(frame, (16, 8))[::8, ::8].mean((2, 3)).ravel()
        return np.where(means > 0, means - 100, -np.inf)

    def detect(self, frame, min_height=None, threshold=None):
        rows = [
            [x.start, y.start, x.stop - x.start, y.stop - y.start, frame[y, x].mean() - 100]
            for y, x in ndimage.find_objects(ndimage.label(frame)[0])
        ]
        found = np.reshape(rows, (-1, 5))
        return found[(found[:, 4] > threshold) & (found[:, 3] >= (min_height or 16))]


def paint(path, size, patches):
    pixels = np.zeros(size[::-1], np.uint8)
    for (x, y, w, h), level in patches:
        pixels[y : y + h, x : x + w] = level
    Image.fromarray(pixels).save(path)
    return path


@pytest.fixture
def windows(tmp_path):
    """Positives with a margin of 2, and 10,000 negative windows, two of them above level 60."""
    positives = [
        paint(tmp_path / f"pos{level}.png", (12, 20), [((2, 2, 8, 16), level)])
        for level in (0, 60, 110, 200)
    ]
    negatives = [
        paint(tmp_path / f"neg{level}.png", (400, 808), [((8, 8, 8, 16), level)])
        for level in (100, 120)
    ]
    return Windows(positives, negatives)


@pytest.fixture
def frames(tmp_path):
    """Four lamps: two bright, one dim and one dark. A small one is ignored, and a sign is false."""
    wide, small = (10, 10, 60, 20), (10, 50, 30, 10)
    scenes = [("lamp", wide, level) for level in (250, 200, 50, 0)]
    scenes += [("lamp", small, 255), ("sign", wide, 220)]
    return Frames(
        Frame(
            paint(tmp_path / f"{index}.png", (100, 80), [(box, level)]),
            np.array([box], float),
            (label,),
            np.zeros(1, bool),
            np.ones(1),
        )
        for index, (label, box, level) in enumerate(scenes)
    )


def test_per_window(windows):
    report = evaluate_detector(Brightness(), windows)
    result = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert report.det.positives.tolist() == [-np.inf, -40, 10, 100]
    assert result["negative_windows"] == 10_000
    assert {row["fppw"]: row["miss_rate"] for row in result["miss_rates"]} == {
        1e-2: 0.25,
        1e-3: 0.25,
        1e-4: 0.5,
    }
    assert "1e-04 false positives per window: 50.0%" in report.summary()


def test_a_test_part_is_used_alone_and_scaled_to_the_object(windows, tmp_path):
    large = paint(tmp_path / "large.png", (40, 48), [((8, 4, 24, 40), 150)])
    dataset = replace(
        windows, test_positives=[large], test_negatives=windows.negatives[:1], object_size=(16, 32)
    )
    det = evaluate_detector(Brightness(), dataset).det
    assert (det.positives.tolist(), det.windows) == ([50], 5_000)


def test_tight_crops_are_the_object_and_not_the_window(windows, tmp_path):
    model = Brightness()
    model.object_size = (8, 8)
    # Bright in the upper quarter. As the object it has four repeated rows above: 6/16 are bright.
    tight = paint(tmp_path / "tight.png", (8, 8), [((0, 0, 8, 2), 160)])
    whole = paint(tmp_path / "whole.png", (8, 16), [((0, 0, 8, 4), 160)])
    for path, level in ((tight, 60), (whole, 40)):
        report = evaluate_detector(model, replace(windows, positives=[path]))
        assert report.det.positives.tolist() == [level - 100]


def test_per_image(frames):
    report = evaluate_detector(Brightness(), frames)
    result = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (result["label"], result["objects"], result["ignored"]) == ("lamp", 4, 1)
    # By score: found, false, found, found. The false one is 1/6 FPPI, past five of the nine points.
    assert result["log_average_miss_rate"] == pytest.approx((0.75**5 * 0.25**4) ** (1 / 9))
    assert result["average_precision"] == pytest.approx((26 + 50 * 0.75) / 101)
    assert (result["recall"], result["false_positives_per_image"]) == (0.5, 1 / 6)
    assert "'lamp', at least 16 px tall\nframes: 6; objects: 4;" in report.summary()


def test_label_and_height_choose_the_objects(frames):
    assert evaluate_detector(Brightness(), frames, min_height=10).operating_point == (0.6, 1 / 6)
    assert evaluate_detector(Brightness(), frames, label="sign").operating_point == (1, 2 / 6)


def test_a_models_early_rejection_counts_for_positives(tmp_path):
    model, random = random_detector(), np.random.default_rng(0)
    crops = np.array([texture(random, 40, 24) for _ in range(30)])
    paths = [tmp_path / f"{index}.png" for index in range(len(crops))]
    for crop, path in zip(crops, paths, strict=True):
        Image.fromarray(crop).save(path)
    dataset = Windows(paths, paths[:2])
    full = evaluate_detector(without_gates(model), dataset).det.positives
    gated = evaluate_detector(model, dataset).det.positives
    np.testing.assert_allclose(full, model.decision_function(crops))
    assert ((gated == full) | (gated == -np.inf)).all()
    assert 0 < np.isinf(gated).sum() < len(crops)


def test_workers_change_nothing(windows, frames):
    for dataset in (windows, frames):
        with workers(1):
            alone = evaluate_detector(Brightness(), dataset).to_dict()
        with workers(3):
            assert evaluate_detector(Brightness(), dataset).to_dict() == alone


def test_plots(windows, frames, tmp_path):
    for dataset in (windows, frames):
        evaluate_detector(Brightness(), dataset, plots=tmp_path / "plots")
    assert {path.name for path in (tmp_path / "plots").iterdir()} == set(PLOT_FILES)


def test_bad_input_is_named(windows, frames):
    for dataset, options, message in [
        (windows, {"label": "lamp"}, "only to annotated frames"),
        (replace(windows, negatives=[]), {}, "needs positive crops and object-free frames"),
        (frames, {"min_height": 0}, "at least 1 pixel"),
        (frames, {"min_height": 99}, "under 99 px tall: --min-height"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_detector(Brightness(), dataset, **options)
    frames[2].path.write_bytes(b"not an image")
    with pytest.raises(InputError, match=r"2\.png is damaged"):
        evaluate_detector(Brightness(), frames)


def test_voc_coco_and_yolo_give_the_same_evaluation(data_dir, tmp_path):
    class OneGuess:
        """Names the rider of one sample, whatever the image."""

        classes, object_size = np.array(["background", "person"]), (40, 96)

        def detect(self, frame, min_height, threshold):
            return np.array([[285, 85, 75, 180, 1.0]])

    samples, results = data_dir / "samples" / "boxes", []
    for name in ("voc", "coco.json", "yolo"):
        shutil.copytree(samples / "images", tmp_path / name / "images")
        copy = shutil.copytree if (samples / name).is_dir() else shutil.copy
        copy(samples / name, tmp_path / name / name)
        results.append(evaluate_detector(OneGuess(), load(tmp_path / name)).to_dict())
    assert results[0] == results[1] == results[2]
    assert results[0]["average_precision"] > 0
