"""Detectors of a drawn object, a ring on a post, trained from each kind of data."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import ikrt
from ikrt.metrics.per_image import intersections
from ikrt.parallel import workers
from tests.runtime.image_oracle import texture

WINDOW, BUDGET = (16, 32), 3000


def scene(rng, count, size=(112, 96)):
    """Clutter, and objects 24 to 60 pixels tall side by side. Returns the image and their boxes."""
    image = Image.fromarray(texture(rng, *size[::-1]) // 2 + 40)
    draw, boxes = ImageDraw.Draw(image), []
    for _ in range(5):
        draw.line(rng.integers(0, max(size), 4).tolist(), int(rng.integers(256)), 3)
    for index in range(count):
        h = int(rng.integers(34, 60))
        x, y = 56 * index + int(rng.integers(8, 18)), int(rng.integers(8, size[1] - h - 8))
        shade = int(rng.integers(205, 256))
        draw.ellipse([x + 1, y + 1, x + h // 2 - 2, y + h // 2 - 2], 20, shade, h // 12)
        draw.line([x + h // 4, y + h // 2 - 2, x + h // 4, y + h - 2], shade, h // 9)
        boxes.append([x, y, h // 2, h])
    return image, np.array(boxes, float).reshape(-1, 4)


@pytest.fixture(scope="module")
def crops_folder(tmp_path_factory):
    """Positives cut tight to the object, of mixed sizes."""
    folder, rng = tmp_path_factory.mktemp("crops"), np.random.default_rng(0)
    for name in ("pos", "neg"):
        (folder / name).mkdir()
    for index in range(36):
        image, [(x, y, w, h)] = scene(rng, 1)
        image.crop((x, y, x + w, y + h)).save(folder / "pos" / f"{index:02}.png")
        scene(rng, 0)[0].save(folder / "neg" / f"{index:02}.png")
    return folder


@pytest.fixture(scope="module")
def from_crops(crops_folder):
    return ikrt.train(crops_folder, window=WINDOW, max_model_bytes=BUDGET)


def assert_finds_the_objects(model):
    rng, found, false = np.random.default_rng(9), 0, 0
    for _ in range(25):
        image, truth = scene(rng, 2)
        boxes = model.detect(np.asarray(image))
        common = intersections(boxes, truth)
        overlap = common / (boxes[:, 2:4].prod(1)[:, None] + truth[:, 2:].prod(1) - common)
        found += (overlap > 0.5).any(axis=0).sum()
        false += (overlap <= 0.5).all(axis=1).sum()
    assert found >= 48
    assert false <= 3


def test_positives_without_a_margin_train_a_detector_that_works_inside_frames(from_crops):
    assert_finds_the_objects(from_crops)
    assert 0.9 * BUDGET < from_crops.model_bytes <= BUDGET
    assert from_crops.fixed.scanner.gates
    assert from_crops.provenance["detector"]["validation_recall"] > 0.8


def test_one_worker_trains_the_same_detector(crops_folder, from_crops):
    with workers(1):
        again = ikrt.train(crops_folder, window=WINDOW, max_model_bytes=BUDGET)
    assert again.to_bytes() == from_crops.to_bytes()


def test_annotated_frames_train_a_detector_of_their_label(tmp_path):
    rng = np.random.default_rng(1)
    for name in ("images", "annotations"):
        (tmp_path / name).mkdir()
    for index in range(24):
        image, boxes = scene(rng, index % 3)
        image.save(tmp_path / "images" / f"{index:02}.png")
        rows = [f"sign {x + 1:g} {y + 1:g} {w:g} {h:g} 0 0 0 0 0 0 0\n" for x, y, w, h in boxes]
        (tmp_path / "annotations" / f"{index:02}.txt").write_text(
            "% bbGt version=3\n" + "".join(rows)
        )
    model = ikrt.train(tmp_path, window=(24, 40), max_model_bytes=BUDGET)
    assert (model.classes[1], model.object_size) == ("sign", (15, 30))
    assert_finds_the_objects(model)


def test_an_impossible_budget_names_the_smallest(crops_folder):
    with pytest.raises(ikrt.BudgetError, match=r"the smallest takes \d+"):
        ikrt.train(crops_folder, window=WINDOW, max_model_bytes=60)


def test_frames_smaller_than_the_window_are_named(crops_folder):
    with pytest.raises(ikrt.InputError, match="no frame has room"):
        ikrt.train(crops_folder, window=(250, 250))
