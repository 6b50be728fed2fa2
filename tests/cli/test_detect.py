import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import ikrt
from ikrt.cli.main import main
from ikrt.datasets.images import read_image
from tests.datasets.samples import sensor_rows, walker, write_image, write_text
from tests.datasets.test_boxes import coco

LOW = ["--threshold", "-100"]


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["photos/1.png", "photos/night/2.JPG", "photos/night/2.png"]
    return [write_image(tmp_path / n, walker()) for n in names]


def test_boxes_are_the_librarys_and_are_drawn(photos, tmp_path, capsys):
    assert main(["detect", "photos", *LOW, "--min-height", "100", "--draw", "out", "--json"]) == 0
    images = json.loads(capsys.readouterr().out)["images"]
    for path, image in zip(photos, images, strict=True):
        expected = ikrt.load_pedestrian().detect(read_image(path), min_height=100, threshold=-100)
        assert len(expected)
        assert [list(box.values()) for box in image["detections"]] == expected.tolist()
    for name in ("1.png", "night/2.JPG.png", "night/2.png.png"):
        drawn = np.array(Image.open(tmp_path / "out" / name))
        assert (drawn == (0, 255, 0)).all(axis=2).sum() > 100


def test_drawing_never_replaces_a_photo(photos, capsys):
    before = photos[0].read_bytes()
    assert main(["detect", "photos", "--draw", "photos"]) == 2
    assert "one of the inputs" in capsys.readouterr().err and photos[0].read_bytes() == before


def test_coco_results_take_their_ids_from_a_coco_file(photos, tmp_path):
    write_text(tmp_path / "a.json", coco("1.png").replace("200", "120").replace("100", "160"))
    for given, ids in ((["a.json", "photos"], (7, 3)), (["photos/1.png"], (1, 1))):
        assert main(["detect", *given, *LOW, "--coco", "found.json"]) == 0
        results = json.loads((tmp_path / "found.json").read_text())
        assert {(result["image_id"], result["category_id"]) for result in results} == {ids}


def test_bad_input_is_named(photos, capsys):
    ikrt.train(sensor_rows()).save("rows.ikrt")
    assert main(["detect", "--model", "rows.ikrt", "photos"]) == 2
    assert "is a classifier" in capsys.readouterr().err
    photos[2].write_bytes(photos[2].read_bytes()[:500])
    assert main(["detect", "photos"]) == 2
    assert "2.png is damaged" in capsys.readouterr().err


def test_one_image_needs_no_heavy_library(photos):
    code = (
        "import sys; from ikrt.cli.main import main; assert main(['detect', 'photos/1.png']) == 0;"
        "assert not {'sklearn', 'scipy', 'pandas', 'joblib', 'matplotlib'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
