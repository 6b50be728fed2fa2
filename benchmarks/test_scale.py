"""More frames and more workers, through `ikrt evaluate` on annotated 640x480 JPEG frames."""

import json
import subprocess
import sys

import pytest
from PIL import Image
from skimage.data import astronaut

import ikrt
from ikrt.parallel import workers

FEW, MANY = 40, 400

# The peak comes from /proc, because getrusage would report the peak inherited from pytest.
MEASURED = """
import json, re, sys, time, ikrt, ikrt.workflow.evaluate_detector, joblib
model, evaluate = ikrt.load_pedestrian(), ikrt.evaluate
start, cpu = time.perf_counter(), time.process_time()
evaluate(model, sys.argv[1], min_height=100)
seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
peak = int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
print(json.dumps({"seconds": seconds, "cpu_seconds": cpu, "peak": peak}))
"""


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    root, photo = tmp_path_factory.mktemp("frames"), Image.fromarray(astronaut()).resize((640, 480))
    for count in (FEW, MANY):
        folder = root / str(count)
        folder.mkdir()
        (folder / "classes.txt").write_text("person\n")
        for index in range(count):
            photo.rotate(index % 20 - 10).save(folder / f"{index}.jpg")
            (folder / f"{index}.txt").write_text("0 0.4 0.5 0.3 0.9\n")
    return root


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_ten_times_the_frames(benchmark, frames):
    def measure(count):
        command = [sys.executable, "-c", MEASURED, frames / str(count)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    few = min((measure(FEW) for _ in range(3)), key=lambda run: run["seconds"])
    benchmark.group = f"evaluate, {MANY} frames against {FEW}"
    many = benchmark.pedantic(measure, (MANY,))
    benchmark.extra_info.update(
        who="ikrt",
        time_ratio=many["seconds"] / few["seconds"],
        cpu_time_ratio=many["cpu_seconds"] / few["cpu_seconds"],
        peak_memory_ratio=many["peak"] / few["peak"],
    )
    print(benchmark.extra_info)


@pytest.fixture(scope="module")
def reports():
    return []


@pytest.mark.parametrize(("who", "n_jobs"), [("one worker", 1), ("ikrt", 2)])
def test_two_workers_against_one(benchmark, frames, reports, who, n_jobs):
    benchmark.group = f"evaluate on two workers, {MANY} frames"
    benchmark.extra_info["who"] = who
    arguments = (ikrt.load_pedestrian(), frames / str(MANY))
    with workers(n_jobs):
        report = benchmark.pedantic(ikrt.evaluate, arguments, {"min_height": 100}, rounds=2)
    reports.append(report.to_dict())
    assert reports[0] == reports[-1]
