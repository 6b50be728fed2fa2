from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import ikrt
from ikrt.datasets.types import Frame, Frames
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model
from tests.firmware_sim import models


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A detector whose float model equals its tables, and a frame with its 3 best boxes marked."""
    blob, pixels = models.detector("linear16")
    fixed = blob.fixed
    curves, bias = 16 * fixed.tables.astype(float) / fixed.scale, fixed.bias / fixed.scale
    floats = FloatModel(fixed.n_inputs, fixed.columns, fixed.encoder, curves, bias, fixed.open_ends)
    path = tmp_path_factory.mktemp("frames") / "street.png"
    Image.fromarray(pixels).save(path)
    boxes = blob.detect(pixels)[:, :4]
    marked = np.vstack([boxes[boxes[:, 3] >= 36][:3], [500, 500, 12, 36]])
    frame = Frame(path, marked, ("cone",) * 4, np.zeros(4, bool), np.ones(4))
    return Model(fixed, floats), pixels, Frames([frame]), len(boxes)


def test_annotated_frames_give_miss_rates_of_board_and_float_model(scene, tmp_path):
    model, pixels, frames, boxes = scene
    report = ikrt.simulate(model, frames, "cortex-m4")
    assert (report.passed, report.samples, report.mismatches) == (True, 1, 0)
    assert report.miss_rate == report.float_miss_rate == 0.25
    assert report.false_alarms == report.float_false_alarms == boxes - 3
    assert (report.accuracy, report.input_bytes) == (None, pixels.size)
    assert report.ram_bytes == report.workspace_bytes + report.stack_bytes + 64 * 20


def test_objects_lost_to_rounding_fail(scene, tmp_path):
    model, _, frames, _ = scene
    blind = Model(replace(model.fixed, bias=model.fixed.bias - 10**6), model.float_model)
    report = ikrt.simulate(blind, frames)
    assert (report.miss_rate, report.float_miss_rate, report.changed_decisions) == (1, 0.25, 1)
    assert report.failures[0].startswith("objects found falls by 75.00 points")
    report.write_html(tmp_path / "r.html")
    assert "0 found, 0 false alarms" in (tmp_path / "r.html").read_text("utf-8")


def test_plain_images_with_a_search(scene):
    model, pixels, frames, _ = scene
    search = {"min_height": 50, "max_height": 52, "threshold": -np.inf}
    from_file = ikrt.simulate(model, frames[0].path, **search)
    from_arrays = ikrt.simulate(model, [np.dstack([pixels] * 3), pixels[:9, :5]], **search)
    assert (from_file.passed, from_arrays.passed, from_arrays.samples) == (True, True, 2)
    assert from_file.data_instructions == from_arrays.data_instructions
    assert from_file.miss_rate is None


def test_a_table_or_an_impossible_height_is_refused(scene, tmp_path):
    model, pixels, *_ = scene
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ikrt.InputError, match="takes images"):
        ikrt.simulate(model, tmp_path / "t.csv")
    with pytest.raises(ikrt.InputError, match="min_height"):
        ikrt.simulate(model, pixels, min_height=2)
