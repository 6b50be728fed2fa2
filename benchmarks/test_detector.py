"""The shipped detector beside OpenCV's, at the same scales and stride, and its descriptor."""

import cv2
import numpy as np
import pytest
from skimage.feature import hog

import ikrt
from benchmarks.opencv_people import OpenCvPeople
from ikrt.datasets.images import find_images, read_image, resize
from ikrt.datasets.load import load
from ikrt.features.pool import crop_pool
from ikrt.workflow.evaluate_detector import evaluate_detector

SCALE_STEP = 2 ** (1 / 6)


@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1920, 1080)], ids=str)
@pytest.mark.parametrize("who", ["ikrt", "OpenCV HOG"])
def test_detect(benchmark, data_dir, size, who):
    """Street frames. A 1080p one is tiled from them: an enlarged one would be unduly smooth."""
    street = [read_image(path) for path in find_images(data_dir / "caltech-road/images")[::14]]
    if size[0] > 640:
        frames = [np.ascontiguousarray(np.block([street[i : i + 3] for i in (0, 3, 6)])[:1080])]
    else:
        frames = [resize(frame, size) for frame in street]
    if who == "ikrt":
        detect = ikrt.load_pedestrian().detect
    else:
        cv2.setNumThreads(1)
        people = cv2.HOGDescriptor()
        people.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())

        def detect(frame):
            return people.detectMultiScale(frame, winStride=(8, 8), scale=SCALE_STEP)

    benchmark.group = f"detect, {len(frames)} frames of {size[0]}x{size[1]}"
    benchmark.extra_info["who"] = who
    benchmark(lambda: [detect(frame) for frame in frames])


@pytest.mark.parametrize("folder", ["INRIAPerson", "caltech-road"])
@pytest.mark.parametrize("who", ["ikrt", "OpenCV HOG"])
def test_evaluate(benchmark, data_dir, folder, who):
    """Miss rates, with their 95% intervals."""
    model = ikrt.load_pedestrian() if who == "ikrt" else OpenCvPeople()
    cv2.setNumThreads(1)
    benchmark.group = f"evaluate a detector, {folder}"
    benchmark.extra_info["who"] = who
    report = benchmark.pedantic(evaluate_detector, (model, load(data_dir / folder)))
    if folder == "INRIAPerson":
        benchmark.extra_info |= {f"{r:.0e}": str(report.miss_rates[r]) for r in (1e-4, 1e-6)}
    else:
        benchmark.extra_info["log-average"] = str(report.log_average_miss_rate)


@pytest.mark.parametrize("target", ["cortex-m7", "cortex-a53"])
def test_detect_on_a_board(benchmark, data_dir, target):
    street = find_images(data_dir / "caltech-road/images")[::4]
    frames = np.array([resize(read_image(path), (320, 240)) for path in street])
    benchmark.group = f"detect on {target}, {len(frames)} frames of 320x240, mean"
    report = benchmark.pedantic(ikrt.simulate, (ikrt.load_pedestrian(), frames, target))
    assert report.mismatches == 0
    benchmark.extra_info |= {
        "who": "ikrt",
        "instructions": report.mean_instructions,
        "worst": report.data_instructions,
        "RAM": report.ram_bytes,
    }


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("size", [(18, 36), (64, 128)], ids=str)
@pytest.mark.parametrize("who", ["ikrt", "OpenCV HOG", "scikit-image HOG"])
def test_integer_descriptor(benchmark, who, size, count):
    """About 2,000 features, as in a default model, beside HOG with cells to suit the window."""
    crops = np.random.default_rng(0).integers(0, 256, (count, *size[::-1]), np.uint8)
    cell = 3 if size[0] < 64 else 8
    benchmark.group = f"integer descriptor, {count} x {size[0]}x{size[1]}"
    benchmark.extra_info["who"] = who
    if who == "ikrt":
        pool = crop_pool(*size)
        descriptor = pool.take(np.linspace(0, len(pool) - 1, 2000, dtype=int))
        benchmark(descriptor.transform, crops)
    elif who == "OpenCV HOG":
        cv2.setNumThreads(1)
        theirs = cv2.HOGDescriptor(size, (2 * cell,) * 2, (cell,) * 2, (cell,) * 2, 9)
        benchmark(lambda: [theirs.compute(crop) for crop in crops])
    else:
        benchmark(lambda: [hog(crop, 9, (cell, cell), (2, 2)) for crop in crops])
