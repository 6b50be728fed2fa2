"""Threads for large batches, and models shared between threads."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ikrt import InputError, Model
from ikrt.runtime import classifier, threads
from tests.runtime import oracle


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(classifier, "PIECE_LOOKUPS", 5000)


def meet():
    """Two pieces that end only if two threads hold them at once."""
    barrier = threading.Barrier(2, timeout=20)
    threads.for_each(lambda _: barrier.wait(), range(2), 2)


def test_the_count_follows_the_limit_and_then_the_environment(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = threads.count()
    assert 1 <= cores <= os.cpu_count()
    for setting, expected in {"3": 3, " 5,2": 5, "": cores, "0": cores, "many": cores}.items():
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        with threads.limit(7):
            assert threads.count() == 7
        assert threads.count() == expected
    with pytest.raises(InputError, match="at least 1"), threads.limit(0):
        pass


def test_one_thread_is_the_callers_own():
    seen = set()
    threads.for_each(lambda _: seen.add(threading.current_thread()), range(50), 1)
    assert seen == {threading.current_thread()}


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_side_by_side_before_and_after_a_fork():
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("n_threads", [1, 3])
def test_ctrl_c_leaves_the_remaining_pieces_undone(n_threads):
    done, interrupted = [], threading.Event()

    def piece(index):
        done.append(index)
        if threading.current_thread() is threading.main_thread():
            interrupted.set()
            signal.raise_signal(signal.SIGINT)
        interrupted.wait()

    with pytest.raises(KeyboardInterrupt):
        threads.for_each(piece, range(10**6), n_threads)
    assert len(done) < 10**6


@pytest.mark.parametrize("outputs", [1, 5])
def test_pieces_and_threads_change_no_result(small_pieces, outputs):
    fixed = oracle.random_model(features=40, outputs=outputs)
    model, X = Model(fixed), oracle.random_rows(fixed, 1001)
    codes = oracle.encode(fixed, X)
    with threads.limit(3):
        assert_array_equal(model.encode(X), codes)
        assert_array_equal(model.scores(codes), oracle.scores(fixed, codes))
        assert_array_equal(model.predict(X), oracle.predict(fixed, codes))
        X[[700, 900], 5] = np.nan
        with pytest.raises(InputError, match="row 700, column 5"):
            model.predict(X)


def test_threads_share_a_model(small_pieces):
    fixed = oracle.random_model(features=40)
    model, batches = Model(fixed), [oracle.random_rows(fixed, 500, seed) for seed in range(16)]

    def predict(X):
        with threads.limit(2):
            return model.predict(X)

    with ThreadPoolExecutor(4) as pool:
        for X, labels in zip(batches, pool.map(predict, batches), strict=True):
            assert_array_equal(labels, oracle.predict(fixed, oracle.encode(fixed, X)))


def test_the_gil_is_released():
    """With the interpreter's own switching off, the watcher can run only inside the kernel."""
    model = Model(oracle.random_model(features=100))
    codes, go, ran = np.zeros((10_000, 100), np.uint8), threading.Event(), []
    out = model.scores(codes)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        watcher = threading.Thread(target=lambda: ran.append(go.wait()))
        watcher.start()
        go.set()
        released = any(model.scores(codes, out) is out and bool(ran) for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
    watcher.join()
    assert released
