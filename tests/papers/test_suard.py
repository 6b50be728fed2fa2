import json

import numpy as np
import pytest
from PIL import Image

from benchmarks.papers import suard


@pytest.fixture
def folder(tmp_path):
    """Twenty-four "people", bright bars with their mirror images, and as many frames of noise."""
    rng = np.random.default_rng(0)
    for name in ("pos", "neg"):
        (tmp_path / name).mkdir()
    for index in range(24):
        person = rng.integers(0, 64, (160, 96), np.uint8)
        person[30:130, 36:60] += 150
        frame = rng.integers(0, 64, (150, 200), np.uint8)
        Image.fromarray(person).save(tmp_path / f"pos/photo{index}a.png")
        Image.fromarray(person[:, ::-1]).save(tmp_path / f"pos/photo{index}b.png")
        Image.fromarray(frame).save(tmp_path / f"neg/{index}.png")
    return tmp_path


def test_mirror_images_are_left_out(folder):
    people, photographs, others = suard.read_crops(folder, np.random.default_rng(0))
    assert people.shape == others.shape == (24, 128, 64)
    assert len(set(photographs)) == 24


def test_no_photograph_or_frame_is_in_both_halves():
    photographs = np.arange(70) // 7
    rows = suard.draw_rows(photographs, 50, 20, np.random.default_rng(0))
    train_people, train_others, test_people, test_others = rows.reshape(4, 20)
    assert len(set(rows)) == 80
    assert not set(photographs[train_people]) & set(photographs[test_people])
    assert min(train_others.min(), test_others.min()) >= 70


def test_the_command_writes_every_table_and_plot(folder):
    suard.main([str(folder), "-o", str(folder / "out"), "--repeats", "1", "--size", "10"])
    results = json.loads((folder / "out/results.json").read_text())
    assert [len(settings) for settings in results.values()] == [2, 3, 6]
    assert len(results["cells"]["B"][0]["weights"]) == 420
    assert results["descriptors"]["all five"][0]["scores"]["MKL"] == [1, 1]
    assert (folder / "out/report.md").read_text().count("| plain average |") == 11
    assert len(list((folder / "out").glob("*.png"))) == 4
