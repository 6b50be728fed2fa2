"""Reading users' files, beside the libraries that do only that."""

import cv2
import numpy as np
import pandas as pd
import pytest

from ikrt.datasets.load import load
from ikrt.parallel import workers


@pytest.fixture(scope="module", params=[1000, 100_000])
def table(request, tmp_path_factory):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(request.param, 20)).round(4)).add_prefix("x")
    path = tmp_path_factory.mktemp("tables") / f"{request.param:,} x 20.csv"
    frame.assign(label=rng.choice(["ok", "fault"], len(frame))).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(("who", "read"), [("ikrt", load), ("pandas", pd.read_csv)])
def test_csv(benchmark, table, who, read):
    benchmark.group = f"read a table, {table.name}"
    benchmark.extra_info["who"] = who
    benchmark.pedantic(read, (table,), rounds=5, warmup_rounds=1)


@pytest.mark.parametrize("who", ["ikrt", "OpenCV"])
def test_crops(benchmark, data_dir, who):
    folder = data_dir / "DC-ped-dataset_base/1"

    def opencv():
        paths = sorted(map(str, folder.glob("*/*.pgm")))
        return np.stack([cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths])

    benchmark.group = "read crops, 9,800 PGM files"
    benchmark.extra_info["who"] = who
    with workers(1):
        read = (lambda: load(folder).read()) if who == "ikrt" else opencv
        assert benchmark.pedantic(read, rounds=5).shape == (9800, 36, 18)
