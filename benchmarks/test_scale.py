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

# The process reports its own peak: the parent's count of its children never falls.
MEASURED = """
import json, resource, sys, time, ikrt, ikrt.workflow.evaluate_detector, joblib
model, evaluate = ikrt.load_pedestrian(), ikrt.evaluate
start = time.perf_counter()
evaluate(model, sys.argv[1], min_height=100)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps({"seconds": time.perf_counter() - start, "peak": peak}))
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


def test_ten_times_the_frames(benchmark, frames):
    pytest.importorskip("resource")

    def measure(count):
        command = [sys.executable, "-c", MEASURED, frames / str(count)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    few = min((measure(FEW) for _ in range(3)), key=lambda run: run["seconds"])
    many = benchmark.pedantic(measure, (MANY,))
    benchmark.group = f"evaluate, {MANY} frames against {FEW}"
    benchmark.extra_info.update(
        who="ikrt",
        time_ratio=many["seconds"] / few["seconds"],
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
