import struct
import zlib

import numpy as np
import pytest

import ikrt
from ikrt.tables import detector
from tests.runtime.image_oracle import random_detector, texture, without_gates

FRAME = texture(np.random.default_rng(0), 110, 150)


@pytest.fixture(scope="module")
def model():
    return random_detector()


def test_a_region_is_searched_as_a_frame_of_its_own(model):
    boxes = model.detect(FRAME, roi=(20, 10, 100, 80))
    assert len(boxes)
    np.testing.assert_array_equal(boxes - [20, 10, 0, 0, 0], model.detect(FRAME[10:90, 20:120]))


def test_heights_stay_in_the_range_asked_for(model):
    heights = model.detect(FRAME, min_height=15, max_height=22, threshold=-np.inf)[:, 3]
    assert 14 <= heights.min() < heights.max() <= 23


def test_scores_and_thresholds_are_margins_from_the_models_threshold(model):
    boxes = model.detect(FRAME, threshold=0.25)
    assert boxes[:, 4].min() > 0.25
    moved = model.with_threshold(0.25).detect(FRAME)
    np.testing.assert_allclose(moved, boxes - [0, 0, 0, 0, 0.25], atol=1 / model.fixed.scale)


def test_colour_and_strided_frames_are_converted(model):
    expected = model.detect(FRAME)
    np.testing.assert_array_equal(model.detect(np.dstack([FRAME] * 3)), expected)
    np.testing.assert_array_equal(model.detect(np.asfortranarray(FRAME)), expected)


def test_the_host_makes_room_for_every_box(model, monkeypatch):
    expected, scores = model.detect(FRAME), model.window_scores(FRAME)
    monkeypatch.setattr(detector, "FIRST_HITS", 2)
    np.testing.assert_array_equal(model.detect(FRAME), expected)
    np.testing.assert_array_equal(model.window_scores(FRAME), scores)


def test_window_scores_are_the_crops_margins_or_rejections(model):
    crop = FRAME[:40, :24]
    assert without_gates(model).window_scores(crop) == model.decision_function(crop[None])
    gated, every = model.window_scores(FRAME), without_gates(model).window_scores(FRAME)
    assert len(gated) == len(every) > np.isfinite(gated).sum() > 0
    assert np.isin(gated[np.isfinite(gated)], every).all()


def test_the_float_model_finds_what_fine_tables_find():
    model = random_detector(layout="wide")
    by_place = [sorted(find(FRAME).tolist()) for find in (model.float_detect, model.detect)]
    np.testing.assert_allclose(*by_place, atol=1e-3)  # near-ties may come in either order


def test_a_saved_detector_and_its_blob_detect_alike(model, tmp_path):
    model.save(tmp_path / "d.ikrt")
    (tmp_path / "d.bin").write_bytes(model.to_bytes())
    for name in ("d.ikrt", "d.bin"):
        np.testing.assert_array_equal(ikrt.load(tmp_path / name).detect(FRAME), model.detect(FRAME))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_height": 7}, "needs 8 <= min_height"),
        ({"min_height": 60, "max_height": 50}, "can't be searched"),
        ({"roi": (100, 0, 60, 50)}, "inside the 150x110 frame"),
        ({"scale_step": 1}, "scale_step"),
        ({"threshold": np.nan}, "NaN"),
    ],
)
def test_a_bad_search_is_named(model, arguments, message):
    with pytest.raises(ikrt.InputError, match=message):
        model.detect(FRAME, **arguments)


@pytest.mark.parametrize(
    ("section", "offset", "value"),
    [
        ("descriptor", 6, 0),  # the grid touches the window's edge
        ("descriptor", 10, 200),  # more columns than the window holds
        ("descriptor", 13, 2),  # only crops can be enlarged
        ("descriptor", 17, 69),  # no such channel
        ("descriptor", -2, 250),  # a feature outside the grid
        ("descriptor", -3, 250),  # no such shape
        ("scanner", 0, 25),  # an object wider than the window
        ("scanner", 4, 3),  # a gate too many
        ("scanner", 11, 48),  # a gate reads no such feature
    ],
)
def test_invalid_sections_behind_a_valid_checksum(model, tmp_path, section, offset, value):
    content = getattr(model.fixed, section).to_bytes()
    body = bytearray(model.to_bytes()[:-4])
    body[body.index(content) + offset % len(content)] = value
    (tmp_path / "d.bin").write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    with pytest.raises(ikrt.BlobError):
        ikrt.load(tmp_path / "d.bin")
