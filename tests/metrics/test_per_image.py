import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ikrt.errors import InputError
from ikrt.metrics.per_image import Ranking, match_frame, with_aspect

BOX = [10, 10, 20, 40]


def random_frames(seed, count=25):
    """Crowded frames of detections, objects and ignored regions."""
    random = np.random.default_rng(seed)

    def boxes(most):
        return random.uniform([0, 0, 20, 30], [80, 60, 50, 80], (random.integers(most), 4))

    frames = []
    for _ in range(count):
        objects = boxes(6)
        near = np.repeat(objects, random.integers(3, size=len(objects)), axis=0)
        found = np.vstack([near + random.normal(0, 3, near.shape), boxes(5)])
        frames.append((np.column_stack([found, random.normal(size=len(found))]), objects, boxes(3)))
    return frames


def rank(frames):
    return Ranking.collect(match_frame(*frame) for frame in frames)


def coco_average_precision(frames):
    truth, results = [], []
    for image, (found, objects, ignored) in enumerate(frames):
        place = {"image_id": image, "category_id": 1}
        results += [{**place, "bbox": row[:4], "score": row[4]} for row in found.tolist()]
        for crowd, boxes in enumerate([objects, ignored]):
            truth += [{**place, "bbox": box, "iscrowd": crowd, "area": 1} for box in boxes.tolist()]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(frames))],
        "categories": [{"id": 1}],
        "annotations": [{**box, "id": number} for number, box in enumerate(truth, 1)],
    }
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[1]


@pytest.mark.parametrize("seed", range(6))
def test_average_precision_agrees_with_pycocotools(seed):
    frames = random_frames(seed)
    expected = coco_average_precision(frames)
    assert 0.1 < expected < 0.9
    assert rank(frames).average_precision() == pytest.approx(expected, abs=1e-12)


def test_log_average_miss_rate_by_hand():
    # In 100 frames, the two false positives at score 5 lie between 0.0178 and 0.0316 FPPI.
    frames = [([[*BOX, score]], [BOX]) for score in (9, 8, 4)] + [([], [BOX])]
    frames += [([[*BOX, 5]], [])] * 2 + [([], [])] * 94
    assert rank(frames).log_average_miss_rate() == pytest.approx((0.5**2 * 0.25**7) ** (1 / 9))


def test_a_second_detection_of_an_object_is_false():
    matches = match_frame([[*BOX, 1], [11, 10, 20, 40, 2]], [BOX])
    assert matches.objects.tolist() == [[*BOX, 2]]
    assert matches.false_positives.tolist() == [[*BOX, 1]]


def test_an_ignored_region_excuses_any_detection_half_inside_it():
    matches = match_frame(
        [[*BOX, 3], [0, 10, 20, 40, 2], [-1, 10, 20, 40, 1]], [], [[10, 0, 99, 99]]
    )
    assert matches.false_positives[:, 4].tolist() == [1]


def test_tied_scores_make_the_order_of_frames_irrelevant():
    hit, false = ([[*BOX, 1]], [BOX]), ([[*BOX, 1]], [])
    assert rank([hit, false]).average_precision() == rank([false, hit]).average_precision() == 0.5


def test_a_frame_weight_counts_like_copies_of_the_frame():
    frames = random_frames(0)
    drawn = np.random.default_rng(1).integers(len(frames), size=len(frames))
    weights, copies = np.bincount(drawn, minlength=len(frames)), rank(frames[i] for i in drawn)
    assert rank(frames).average_precision(weights) == copies.average_precision()
    assert rank(frames).log_average_miss_rate(weights) == copies.log_average_miss_rate()


def test_no_detections_and_no_objects():
    assert rank([([], [BOX]), ([], [])]).estimates() == ((1, 1, 1), (0, 0, 0))
    with pytest.raises(InputError, match="no object"):
        rank([([[*BOX, 1]], [])])


def test_aspect_keeps_height_centre_and_score():
    assert with_aspect(np.array([[0, 5, 100, 100, 7]]), 0.5).tolist() == [[25, 5, 50, 100, 7]]
