import socket
import threading
import time
from functools import partial
from itertools import count, islice

import numpy as np
import pytest

import ikrt
from ikrt import parallel
from ikrt.datasets.images import read_image
from ikrt.datasets.types import read_crops
from ikrt.errors import InputError
from ikrt.parallel import imap, workers
from tests.datasets.samples import bars, write_bars, write_text, write_walkers


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_results_keep_their_order(n_jobs):
    def slow_first(number):
        time.sleep(0.02 * (number == 0))
        return number * number

    with workers(n_jobs):
        assert list(imap(slow_first, range(100), "")) == [k * k for k in range(100)]


def test_workers_run_at_the_same_time():
    meeting = threading.Barrier(2, timeout=10)
    with workers(2):
        assert sorted(imap(lambda _: meeting.wait(), range(2), "")) == [0, 1]


def test_work_stays_a_bounded_way_ahead_of_the_consumer():
    started = []
    with workers(2):
        results = imap(started.append, count(), "")
        list(islice(results, 3))
        time.sleep(0.05)
    assert 3 <= len(started) <= 32


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="can't reach"), workers(scheduler=address):
            pass


def test_a_cluster_gives_the_same_results_though_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")
    write_bars(tmp_path, 150)
    frames = write_walkers(tmp_path / "frames", 3)
    files = [[str(tmp_path / f"lying/{index}.pgm")] for index in range(150)]
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=str(tmp_path / "dask"),
            silence_logs=60,
        ) as cluster,
        workers(scheduler=cluster.scheduler_address),
    ):
        results = imap(partial(read_crops, size=(18, 36)), files, "")
        crops = list(islice(results, 20))
        busiest = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.has_what))
        assert busiest.has_what
        psutil.Process(busiest.pid).kill()
        crops += results
        assert busiest.address not in cluster.scheduler.workers
        assert np.array_equal(np.concatenate(crops), bars(0, 150))

        remote = ikrt.evaluate(ikrt.load_pedestrian(), frames).to_dict()
        with pytest.raises(InputError, match=r"cut\.png is damaged"):
            list(imap(read_image, [write_text(tmp_path / "cut.png", "")], ""))
    assert remote == ikrt.evaluate(ikrt.load_pedestrian(), frames).to_dict()
    assert remote["objects"] == 3


def test_a_slow_item_holds_up_no_worker_until_the_window_is_full():
    far_ahead = threading.Event()

    def work(number):
        if number == 50:
            far_ahead.set()
        return number != 30 or far_ahead.wait(10)

    with workers(2):
        assert all(imap(work, range(100), ""))


def test_stopping_early_starts_no_more_work_and_says_nothing(recwarn):
    started = []
    with workers(2):
        results = imap(started.append, range(1000), "")
        next(results)
        results.close()
    time.sleep(0.05)
    assert len(started) <= 32 and not recwarn
