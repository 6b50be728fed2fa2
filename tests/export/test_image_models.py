"""Exported crop classifiers and detectors, against the host runtime."""

import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ikrt
from ikrt.export import write_c
from ikrt.features.descriptor import ORIENTATIONS
from ikrt.runtime.frames import FrameScanner, Search
from tests.export.rig import STRICT, Library, run
from tests.runtime import oracle

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 90, 70), np.uint8)
CROPS = PIXELS[:, 3:27, 5:21]  # their stride isn't their width


class Frame(ctypes.Structure):
    _fields_ = (("pixels", ctypes.c_void_p), ("width_height_stride", ctypes.c_uint32 * 3))


def image_model(**options):
    return ikrt.Model(oracle.random_image_model(**options))


def assert_classifies_as_host(library, model, handle=None):
    statuses, scores = library.each("score", CROPS, handle)
    assert not statuses.any()
    assert_array_equal(scores, model.scores(model.encode(CROPS)))
    assert_array_equal(library.each("predict", CROPS, handle)[1], model.predict(CROPS))


def assert_detects_as_host(library, model, *handle):
    pixels, boxes, count = PIXELS[0], np.zeros((64, 5), np.int32), np.zeros(1, np.uint32)
    frame = ctypes.byref(Frame(pixels.ctypes.data, (70, 90, 70)))
    function = "blob_detect" if handle else "detect"
    status = library.call(function, *handle, frame, None, library.work, boxes, 64, count)
    expected = FrameScanner(model.to_bytes()).boxes(pixels, Search(model.fixed.threshold), 64)
    assert count[0] > 0 and status == expected[1]
    assert_array_equal(boxes[: count[0]], expected[0])


def test_a_crop_classifier_links_only_its_channels(tmp_path):
    model = image_model(layout="wide", outputs=3, channels=ORIENTATIONS)
    exported = write_c(model, tmp_path)
    assert [path.name for path in tmp_path.glob("ikrt_channel*")] == ["ikrt_channel_gradient.c"]
    assert not (tmp_path / "ikrt_detect.c").exists()
    library = Library(exported)
    assert_classifies_as_host(library, model)
    assert library.call("self_test", library.work) == 0
    assert library.call("score", CROPS[0], 15, library.work, np.zeros(3, np.int32)) == -1
    assert library.open(image_model(layout="wide", outputs=3).to_bytes())[0] == -9


@pytest.mark.parametrize("detector", [False, True])
def test_an_updatable_export_takes_other_channels_and_layouts_but_no_other_shape(
    tmp_path, detector
):
    first = image_model(detector=detector, features=10, channels=ORIENTATIONS[:1])
    library = Library(write_c(first, tmp_path, updatable=True))
    assert library.call("self_test", library.work) == 0
    if detector:
        assert_detects_as_host(library, first)
    for seed, layout in enumerate(oracle.LAYOUTS, 1):  # some crops are enlarged
        later = image_model(seed=seed, detector=detector, features=300, layout=layout)
        status, handle = library.open(later.to_bytes())
        assert status == 0 and len(later.fixed.descriptor.channels) == 3
        assert_classifies_as_host(library, later, handle)
        if detector:
            assert_detects_as_host(library, later, handle)
    for other in [
        image_model(detector=detector, size=(16, 22)),
        image_model(detector=not detector),
        ikrt.Model(oracle.random_model()),
    ]:
        assert library.open(other.to_bytes())[0] == -10


def test_a_detectors_example_runs_and_its_header_is_cpp(tmp_path):
    exported = write_c(image_model(detector=True), tmp_path, "ped")
    run("cc", *STRICT, "-I.", *exported.sources, "ped_example/main.c", "-o", "a", cwd=tmp_path)
    assert " boxes\n" in run(tmp_path / "a")
    size = exported.manifest["workspace_bytes"]
    (tmp_path / "a.cpp").write_text(
        f'#include "ped.h"\nstatic_assert(sizeof(ped_workspace) == {size});'
    )
    run("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", tmp_path / "a.cpp")
