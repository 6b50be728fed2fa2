"""Each command as a whole process, beside the least that a NumPy program can take."""

import subprocess
import sys

import pytest
from PIL import Image
from skimage.data import astronaut

from tests.datasets.samples import sensor_rows, write_csv

COMMANDS = {
    "--help": 10,
    "detect photo.jpg": 10,
    "inspect m.ikrt": 10,
    "export m.ikrt -o out": 5,
    "evaluate m.ikrt rows.csv": 3,
    "train rows.csv -o again.ikrt": 2,
    "simulate m.ikrt rows.csv": 1,
    "demo": 1,
}


def python(folder, *arguments):
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    Image.fromarray(astronaut()).resize((640, 480)).save(folder / "photo.jpg")
    write_csv(folder / "rows.csv", *sensor_rows(10_000))
    python(folder, "-m", "ikrt", "train", "rows.csv", "-o", "m.ikrt")
    return folder


@pytest.mark.parametrize("who", ["ikrt", "import numpy"])
@pytest.mark.parametrize("command", COMMANDS)
def test_command(benchmark, folder, command, who):
    benchmark.group = f"whole process, ikrt {command}"
    benchmark.extra_info["who"] = who
    arguments = ["-m", "ikrt", *command.split()] if who == "ikrt" else ["-c", who]
    rounds = COMMANDS[command] if who == "ikrt" else 5
    benchmark.pedantic(python, (folder, *arguments), rounds=rounds)
