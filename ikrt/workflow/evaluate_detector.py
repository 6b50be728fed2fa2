"""Judging a detector: per window on crops and object-free frames, per image on annotated frames."""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ikrt.atomic import StrPath, write_files
from ikrt.datasets.images import Pixels, Size, image_size, read_image, resize
from ikrt.datasets.types import Frame, Frames, Windows
from ikrt.errors import InputError
from ikrt.metrics.classification import Floats
from ikrt.metrics.per_image import FrameMatches, Ranking, match_frame
from ikrt.metrics.per_window import Det, FrameTop, frame_top
from ikrt.parallel import imap
from ikrt.workflow.detector_reports import FrameReport, WindowReport
from ikrt.workflow.ground_truth import (
    PEDESTRIAN_MIN_HEIGHT,
    GroundTruth,
    are_windows,
    centre_window,
    choose_label,
    crop_margin,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_FILES = ("det.png", "miss-rate.png", "precision-recall.png", "errors.png")
REPORTED_FPPW = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
# The scan starts a little below the shortest object, as from 48 px for Caltech's 50.
SCAN_FROM = 0.96
# A frame's best detections are kept: this many, as in COCO, and one more for each of its boxes.
SPARE_DETECTIONS = 100

_CROPS_PER_TASK = 64

Cutter = Callable[[Pixels], Pixels]  # from a positive crop to the detector's window


class Detector(Protocol):
    """What is asked of a `Model`. Another library's detector can stand in."""

    @property
    def classes(self) -> NDArray[Any]: ...
    @property
    def window_size(self) -> Size: ...
    @property
    def object_size(self) -> Size: ...
    def window_scores(self, frame: Pixels) -> NDArray[Any]: ...
    def detect(
        self, frame: Pixels, *, min_height: int | None = None, threshold: float | None = None
    ) -> NDArray[Any]: ...


def evaluate_detector(
    model: Detector,
    dataset: Windows | Frames,
    *,
    label: str | None = None,
    min_height: int | None = None,
    plots: StrPath | None = None,
) -> WindowReport | FrameReport:
    """Evaluate per window on `Windows` (on their test part, if any), or per image on `Frames`.

    ``label`` and ``min_height`` choose the annotated objects that count. ``plots`` is a folder for
    the curves and the sheet of the worst errors.
    """
    if isinstance(dataset, Frames):
        return _per_image(model, dataset, label, min_height, plots)
    if label is not None or min_height is not None:
        raise InputError("a label and a minimum height apply only to annotated frames")
    return _per_window(model, dataset, plots)


def _per_window(model: Detector, dataset: Windows, plots: StrPath | None) -> WindowReport:
    positives, negatives = dataset.test_positives, dataset.test_negatives
    if not positives and not negatives:
        positives, negatives = dataset.positives, dataset.negatives
    if not positives or not negatives:
        raise InputError("a per-window evaluation needs positive crops and object-free frames")
    to_window = _window_cutter(model, positives, dataset.object_size)
    parts = [positives[i : i + _CROPS_PER_TASK] for i in range(0, len(positives), _CROPS_PER_TASK)]
    scored = imap(partial(_score_positives, model, to_window), parts, "scoring positives")
    scores, fingerprints = zip(*(pair for part in scored for pair in part), strict=True)
    det = Det.collect(scores, imap(partial(_score_negative, model), negatives, "scanning frames"))

    objects = np.unique(fingerprints, return_inverse=True)[1]
    # A rate below one false positive in all the windows can't be told from none.
    rates = [fppw for fppw in REPORTED_FPPW if fppw * det.windows >= 1] or REPORTED_FPPW[:1]
    estimates = {fppw: det.miss_rate_estimate(fppw, objects) for fppw in rates if det.reaches(fppw)}
    if plots is not None:
        _save(plots, _window_figures(model, det, positives, negatives, to_window))
    return WindowReport(det, estimates)


def _window_cutter(model: Detector, positives: list[Path], object_size: Size | None) -> Cutter:
    """How a crop becomes a window: it holds one, is one, or is the object alone."""
    window = model.window_size
    if object_size is not None:
        return partial(centre_window, window=window, scale=model.object_size[1] / object_size[1])
    sizes = set(map(image_size, positives))
    if crop_margin(sizes, window):
        return partial(centre_window, window=window, scale=1)
    return partial(_padded, window if are_windows(sizes, window) else model.object_size, window)


def _padded(size: Size, window: Size, crop: Pixels) -> Pixels:
    return centre_window(resize(crop, size), window, scale=1)


def _score_positives(
    model: Detector, to_window: Cutter, paths: Sequence[Path]
) -> list[tuple[float, bytes]]:
    """Each crop's score, and a fingerprint that its mirror image shares.

    The window goes through the scanner, so a positive that is rejected early counts as missed.
    """
    results = []
    for crop in map(read_image, paths):
        score = model.window_scores(to_window(crop))[0]
        either_way = min(crop.tobytes(), crop[:, ::-1].tobytes())
        results.append((float(score), hashlib.blake2b(either_way, digest_size=8).digest()))
    return results


def _score_negative(model: Detector, path: Path) -> FrameTop:
    return frame_top(model.window_scores(read_image(path)))


def _per_image(
    model: Detector,
    frames: Frames,
    label: str | None,
    min_height: int | None,
    plots: StrPath | None,
) -> FrameReport:
    if min_height is None and all(frame.format == "bbGt" for frame in frames):
        min_height = PEDESTRIAN_MIN_HEIGHT
    if min_height is not None and not 1 <= min_height < math.inf:
        raise InputError(f"the minimum height must be at least 1 pixel, not {min_height}")
    label = choose_label(frames, label, preferred=str(model.classes[1]))
    truth = GroundTruth(label, min_height or model.object_size[1])
    scan_from = None if min_height is None else math.ceil(SCAN_FROM * min_height)

    results = list(imap(partial(_match, model, truth, scan_from), frames, "detecting"))
    if not any(len(matches.objects) for matches, _ in results):
        raise InputError(
            f"every {label!r} box is ignored or under {truth.min_height:g} px tall:"
            " --min-height sets that limit"
        )
    ranking = Ranking.collect(matches for matches, _ in results)
    if plots is not None:
        _save(plots, _frame_figures(ranking, frames, label))
    ignored = sum(count for _, count in results)
    return FrameReport(truth, ranking, ignored, *ranking.estimates())


def _match(
    model: Detector, truth: GroundTruth, scan_from: int | None, frame: Frame
) -> tuple[FrameMatches, int]:
    """One frame's matches, and the number of its ignored boxes."""
    pixels = read_image(frame.path)
    objects, ignored = truth.split(frame, (pixels.shape[1], pixels.shape[0]))
    found = _best_first(model, pixels, scan_from)[: SPARE_DETECTIONS + len(frame.boxes)]
    return match_frame(truth.standardise(found), objects, ignored), len(ignored)


def _best_first(model: Detector, pixels: Pixels, min_height: int | None = None) -> Floats:
    found = model.detect(pixels, min_height=min_height, threshold=-math.inf)
    return found[np.argsort(-found[:, 4], kind="stable")]


def _window_figures(
    model: Detector, det: Det, positives: list[Path], negatives: list[Path], to_window: Cutter
) -> dict[str, "Figure"]:
    from ikrt.metrics.plots import SHEET_COLUMNS, plot_det, plot_errors

    weakest = [
        (to_window(read_image(positives[index])), _caption(positives[index], det.positives[index]))
        for index in np.argsort(det.positives, kind="stable")[:SHEET_COLUMNS]
    ]
    # Window scores come without places, so the worst frames are searched again for their best box.
    worst_frames = [negatives[index] for index in dict.fromkeys(det.negative_frames.tolist())]
    found = [
        (path, box)
        for path in worst_frames[:SHEET_COLUMNS]
        for box in _best_first(model, read_image(path))[:1]
    ]
    strongest = [_tile(path, box) for path, box in sorted(found, key=lambda pair: -pair[1][4])]
    return {
        "det.png": plot_det({str(model.classes[1]): det}),
        "errors.png": plot_errors(
            {"Positives that score lowest": weakest, "Worst false positives": strongest}
        ),
    }


def _frame_figures(ranking: Ranking, frames: Frames, label: str) -> dict[str, "Figure"]:
    from ikrt.metrics import plots

    def tiles(rows: NDArray[np.intp]) -> list[tuple[Pixels, str]]:
        shown = rows[: plots.SHEET_COLUMNS]
        return [_tile(frames[ranking.frame_index[row]].path, ranking.boxes[row]) for row in shown]

    # Of the objects that were never found, the tallest have the least excuse.
    by_score = np.lexsort((-ranking.boxes[:, 3], ranking.boxes[:, 4]))
    errors = {
        "Objects that score lowest": tiles(by_score[ranking.is_object[by_score]]),
        "Worst false positives": tiles(np.flatnonzero(~ranking.is_object)),
    }
    return {
        "miss-rate.png": plots.plot_miss_rate({label: ranking}),
        "precision-recall.png": plots.plot_precision_recall({label: ranking}),
        "errors.png": plots.plot_errors(errors),
    }


def _tile(path: Path, box: Floats) -> tuple[Pixels, str]:
    """A box with a little of its surroundings, at most 128 samples a side."""
    pixels = read_image(path)
    margin = min(box[2:4]) / 4
    size = box[2:4] + 2 * margin
    step = max(size.max() / 128, 1)
    columns, rows = (
        np.arange(start - margin, start - margin + side + 1, step).astype(int).clip(0, limit - 1)
        for start, side, limit in zip(box[:2], size, pixels.shape[::-1], strict=True)
    )
    return pixels[np.ix_(rows, columns)], _caption(path, box[4])


def _caption(path: Path, score: float) -> str:
    stem = path.stem.encode(errors="replace").decode()  # a file's name needn't be valid text
    name = stem if len(stem) <= 18 else f"...{stem[-15:]}"
    return f"{name}\n{'not found' if score == -math.inf else f'{score:.2f}'}"


def _save(folder: StrPath, figures: dict[str, "Figure"]) -> None:
    from ikrt.metrics.plots import render

    write_files({Path(folder, name): render(figure, name) for name, figure in figures.items()})
