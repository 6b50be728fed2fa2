import numpy as np

from ikrt.features.pool import window_pool
from ikrt.learn.jitter import jitter
from ikrt.learn.mining import Scene, hard_negatives, random_negatives, read_mirrored
from tests.runtime.image_oracle import random_detector, texture, without_gates

NONE = np.empty((0, 4))


def test_mining_keeps_the_best_windows_of_all_scenes():
    model, rng = without_gates(random_detector()), np.random.default_rng(0)
    frames = [texture(rng, 60, 70) for _ in range(6)]
    mined = hard_negatives(model, [lambda f=f: Scene(f, NONE, NONE) for f in frames], 10)
    search = model.detector.search((60, 70), threshold=-np.inf)
    every = np.concatenate([model.detector.hits(frame, search, True).scores for frame in frames])
    np.testing.assert_array_equal(model.scores(model.encode(mined)), np.sort(every)[::-1][:10])


def test_no_negative_shows_an_ignored_region_in_a_mirrored_scene():
    frame = np.zeros((60, 200), np.uint8)
    frame[:, :90] = 255
    scene = read_mirrored(lambda: Scene(frame, NONE, np.array([[0.0, 0, 90, 60]])))
    windows = random_negatives([lambda: scene], (24, 40), (24, 40), 200)
    assert 50 < len(windows) < 150
    assert windows.mean(axis=(1, 2)).max() < 0.31 * 255


def test_jitter_makes_up_no_border_for_patches_without_a_margin():
    ramp = np.tile(np.arange(0, 240, 10, dtype=np.uint8), (30, 40, 1))
    grid = window_pool(24, 40).grid
    read = jitter(ramp, grid, seed=0)[:, :, grid.left - 1 : 1 - grid.left]
    assert len(np.unique(read[:, 0, 9])) > 5
    assert np.diff(read.astype(int)).min() >= 8
