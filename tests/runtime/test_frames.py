import mmap
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, c_size_t, c_void_p

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ikrt
from ikrt.runtime import frames
from ikrt.runtime.frames import OVERFLOW, UNIT_SCALE, FrameScanner, Search, resample
from tests.runtime import image_oracle
from tests.runtime.image_oracle import random_detector, texture, without_gates

LOWEST = -(2**31)
FRAME = texture(np.random.default_rng(0), 110, 150)


@pytest.fixture(scope="module")
def model():
    return random_detector()


@given(
    st.integers(UNIT_SCALE // 4, 70 * UNIT_SCALE),
    st.integers(-40, 60),
    st.integers(-40, 60),
    st.integers(1, 150),
)
def test_pyramid_levels_equal_the_oracle(scale, x, y, width):
    expected = image_oracle.level(FRAME, scale, range(x, x + width), range(y, y + 5))
    np.testing.assert_array_equal(resample(FRAME, [scale, x, y], (width, 5))[0], expected)


def test_the_unit_level_is_the_frame():
    np.testing.assert_array_equal(resample(FRAME, [UNIT_SCALE, 0, 0], (150, 110))[0], FRAME)


@pytest.mark.usefixtures("image_build")
@pytest.mark.parametrize(
    ("window", "object_size", "layout", "min_height"),
    [
        ((24, 40), (12, 30), "const16", 30),
        ((24, 40), (24, 40), "linear16", 25),
        ((64, 128), (39, 96), "const16", 40),
        ((47, 85), (21, 63), "wide", 50),
    ],
)
def test_boxes_equal_the_oracle(window, object_size, layout, min_height):
    model = random_detector(1, window, object_size, layout)
    expected = image_oracle.detect(model, FRAME, 0, min_height, 80_000)
    search = Search(0, min_height, scale_step=80_000, max_hits=5000)
    boxes, status = FrameScanner(model.to_bytes()).boxes(FRAME, search, 1000)
    assert (status, len(expected) > 1) == (0, True)
    np.testing.assert_array_equal(boxes, expected)


@pytest.mark.usefixtures("image_build")
@pytest.mark.parametrize("window", [(24, 40), (64, 128)])
def test_a_crop_and_the_same_window_of_a_frame_give_identical_features(window):
    """With one feature whose table is the identity, a window's score is that feature's code."""
    frame = texture(np.random.default_rng(2), 150, 130)
    model = without_gates(random_detector(2, window, window, "linear16", features=60))
    descriptor = model.fixed.descriptor
    for feature in range(len(descriptor)):
        tables = np.zeros_like(model.fixed.tables)
        tables[0, feature] = np.arange(17)
        fixed = type(model.fixed)(**vars(model.fixed) | {"tables": tables, "bias": np.int32([0])})
        scanner = FrameScanner(ikrt.Model(fixed).to_bytes())
        hits = scanner.hits(frame, Search(LOWEST, 0, window[1], max_hits=9999), padded=False)
        crops = [frame[y : y + window[1], x : x + window[0]] for _, x, y in scanner.places(hits)]
        assert len(crops) == hits.scanned > 20
        np.testing.assert_array_equal(hits.scores, descriptor.transform(crops)[:, feature])


@pytest.mark.usefixtures("image_build")
def test_a_small_workspace_scans_in_strips_with_the_same_result(model, monkeypatch):
    frame, search = texture(np.random.default_rng(3), 60, 700), Search(0, max_hits=5000)
    scanner = FrameScanner(model.to_bytes())
    whole = scanner.boxes(frame, search, 500)[0]
    for width in (0, 45, 300):
        monkeypatch.setattr(frames, "_STRIP_WIDTH", width)
        np.testing.assert_array_equal(scanner.boxes(frame, search, 500)[0], whole)


@pytest.mark.parametrize(("max_hits", "capacity"), [(5000, 3), (7, 500), (1, 1)])
def test_a_full_list_keeps_the_best_boxes_and_says_so(model, max_hits, capacity):
    scanner = model.detector.runtime
    complete, status = scanner.boxes(FRAME, Search(0, max_hits=5000), 500)
    boxes, overflow = scanner.boxes(FRAME, Search(0, max_hits=max_hits), capacity)
    assert (status, overflow) == (0, OVERFLOW)
    assert 0 < len(boxes) < len(complete)
    np.testing.assert_array_equal(boxes, complete[: len(boxes)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.usefixtures("image_build")
@pytest.mark.parametrize(
    ("width", "height", "fits"),
    [(1, 1, False), (63, 128, False), (64, 128, True), (77, 101, False), (301, 299, True)],
)
def test_no_read_outside_the_frame_and_no_box_where_no_window_fits(width, height, fits):
    model = without_gates(random_detector(4, (64, 128), (39, 96)))
    page = mmap.PAGESIZE
    length = -(-width * height // page) * page
    memory = np.frombuffer(mmap.mmap(-1, length + 2 * page), np.uint8)
    for guard in (0, page + length):
        assert CDLL(None).mprotect(c_void_p(memory.ctypes.data + guard), c_size_t(page), 0) == 0
    for start in (page, page + length - width * height):
        frame = memory[start : start + width * height].reshape(height, width)
        boxes = model.detect(frame, threshold=-np.inf)
        assert bool(len(boxes)) == fits
        assert (boxes[:, :2] >= 0).all()
        assert (boxes[:, :2] + boxes[:, 2:4] <= (width, height)).all()


def test_threads_share_a_detector(model):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.detect, [FRAME] * 16))
    for result in results:
        np.testing.assert_array_equal(result, model.detect(FRAME))
