import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikrt.errors import InputError
from ikrt.metrics.per_window import Det, frame_top

scores = st.lists(st.integers(-9, 9) | st.just(-np.inf), min_size=1, max_size=40)


def collect(positives, frames, keep=1000):
    return Det.collect(positives, (frame_top(frame, keep) for frame in frames), keep)


@given(scores, st.lists(scores, min_size=1, max_size=8), st.integers(1, 60), st.integers(0, 50))
def test_miss_rate_is_the_best_of_any_threshold_within_the_rate(positives, frames, keep, percent):
    det, negatives = collect(positives, frames, keep), np.concatenate(frames)
    points = {
        (int((negatives > threshold).sum()), int((np.array(positives) <= threshold).sum()))
        for threshold in [-np.inf, *range(-9, 10)]
    }
    fppw, miss_rate = det.curve()
    drawn = zip(np.rint(fppw * len(negatives)), np.rint(miss_rate * len(positives)), strict=True)
    assert set(drawn) <= points
    if det.reaches(percent / 100):
        fewest = min(missed for false, missed in points if 100 * false <= percent * len(negatives))
        assert det.miss_rate(percent / 100) == fewest / len(positives)
    else:
        with pytest.raises(InputError, match="too few negative scores"):
            det.miss_rate(percent / 100)


def test_positives_rejected_early_are_missed_at_every_rate():
    det = collect([5, -np.inf], [[-np.inf] * 10])
    assert (det.windows, det.miss_rate(0.9)) == (10, 0.5)


def test_mirror_images_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    positives, frames = random.normal(3, 1, 200), random.normal(size=(50, 1000))
    alone = collect(positives, frames).miss_rate_estimate(1e-2)
    doubled = collect(np.tile(positives, 2), frames)
    paired = doubled.miss_rate_estimate(1e-2, np.tile(np.arange(200), 2))
    naive = doubled.miss_rate_estimate(1e-2)
    assert paired == pytest.approx(alone)
    assert alone.low < naive.low < alone.value < naive.high < alone.high


def test_memory_does_not_grow_with_the_frames():
    random = np.random.default_rng(0)
    tracemalloc.start()
    det = collect([0], (random.normal(size=5000) for _ in range(400)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert det.windows == 2_000_000
    assert peak < 1_000_000


def test_frames_without_a_window_are_refused():
    with pytest.raises(InputError, match="large enough"):
        collect([1], [[], []])
