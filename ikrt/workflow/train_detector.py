"""From crops and frames, or annotated frames, to a detector with a validated threshold."""

from bisect import bisect_right
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ikrt.datasets.images import Pixels, Size
from ikrt.datasets.types import Frames, Windows
from ikrt.errors import BudgetError, InputError
from ikrt.features.descriptor import Descriptor
from ikrt.features.pool import window_pool
from ikrt.features.scanner import ENTRY, Gate, Scanner
from ikrt.learn.detector_trainer import LAYOUT, DetectorTrainer
from ikrt.learn.gates import gate_sizes
from ikrt.learn.jitter import centres
from ikrt.learn.mining import HARD_MARGIN, SceneReader
from ikrt.metrics.classification import threshold_for_false_alarms
from ikrt.parallel import imap
from ikrt.tables import blob
from ikrt.tables.model import Model
from ikrt.workflow.budget import Budget
from ikrt.workflow.detector_samples import Samples, gather

DEFAULT_BYTES = 48_000
DEFAULT_FALSE_ALARMS = 0.02  # boxes in a validation frame
_EVIDENCE = 3  # false boxes that the rate must allow before it may lower the threshold
_BLOCKS = 30


def train_detector(
    dataset: Windows | Frames,
    window: Size,
    budget: Budget,
    false_alarm_rate: float | None = None,
    label: str | None = None,
) -> Model:
    """A detector whose threshold allows this many false boxes in a validation frame."""
    if budget.max_instructions is not None:
        raise InputError(
            "a detector's instructions depend on the frame's size more than on its features: "
            "limit it with --max-model-bytes, and count instructions with ikrt simulate"
        )
    pool = window_pool(*window)
    n_features = _affordable(pool, budget.max_model_bytes)
    samples = gather(dataset, window, label)
    held_patches, held_scenes = _split(samples)
    scenes: list[SceneReader] = [scene.read for scene in samples.scenes]
    unseen = [scenes[index] for index in np.flatnonzero(held_scenes)]

    def with_mirrors(patches: Pixels) -> Pixels:
        return patches if samples.mirrored else np.concatenate([patches, patches[:, :, ::-1]])

    trainer = DetectorTrainer(
        pool,
        n_features,
        samples.object_size,
        with_mirrors(samples.patches[~held_patches]),
        with_mirrors(samples.patches[held_patches]),
        [scenes[index] for index in np.flatnonzero(~held_scenes)],
    )
    rate = false_alarm_rate or DEFAULT_FALSE_ALARMS
    trial = _with_false_alarms(trainer.train(), unseen, rate)
    found = [
        trial.window_scores(each)[0] > 0 for each in centres(samples.patches[held_patches], window)
    ]
    # The threshold depends on negatives alone, so the held-out positives needn't go to waste.
    model = _with_false_alarms(trainer.with_unseen(), unseen, rate)
    report = {
        "negatives": len(trainer.negatives),
        "validation_positives": len(found),
        "validation_frames": len(unseen),
        "validation_recall": float(np.mean(found)),
        "false_alarms_per_frame": rate,
    }
    data = {"positives": len(samples.patches), "frames": len(scenes)}
    provenance = model.provenance | {"data": data, "detector": report}
    return Model(model.fixed, model.float_model, ["background", samples.label], None, provenance)


def _split(samples: Samples) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The patches and the scenes to validate on. A frame's objects go where it goes."""
    scenes = _sixth(len(samples.scenes))
    if samples.owners is None:
        return _sixth(len(samples.patches)), scenes
    peopled = np.unique(samples.owners)
    if len(peopled) < 2:
        raise InputError("all the objects are in one frame, which leaves none to validate on")
    empty = np.setdiff1d(np.arange(len(scenes)), peopled)
    scenes[peopled], scenes[empty] = _sixth(len(peopled)), _sixth(len(empty))
    return scenes[samples.owners], scenes


def _sixth(count: int) -> NDArray[np.bool_]:
    """In contiguous runs, since neighbouring files are often near-copies."""
    if count < 6:
        return np.arange(count) == max(count - 1, 1)
    return np.arange(count) * min(count, _BLOCKS) // count % 6 == 3


def _affordable(pool: Descriptor, limit: int | None) -> int:
    """The most features whose blob is sure to fit, whichever shapes and planes they use."""

    def size(features: int) -> int:
        gates = tuple(Gate(np.zeros(count, ENTRY), 0) for count in gate_sizes(features))
        return blob.size(
            LAYOUT,
            features,
            descriptor_bytes=pool.largest_section(features),
            scanner_bytes=len(Scanner((0, 0), gates).to_bytes()),
        )

    limit = DEFAULT_BYTES if limit is None else limit
    if size(1) > limit:
        raise BudgetError(f"no detector fits {limit:,} bytes: the smallest takes {size(1):,}")
    return bisect_right(range(1, len(pool) + 1), limit, key=size)


def _false_scores(model: Model, read: SceneReader) -> NDArray[np.float64]:
    scene = read()
    boxes = model.detect(scene.pixels, threshold=HARD_MARGIN)
    return boxes[scene.is_clear(boxes), 4]


def _with_false_alarms(model: Model, scenes: list[SceneReader], rate: float) -> Model:
    scores = np.concatenate(list(imap(partial(_false_scores, model), scenes, "setting threshold")))
    margin = threshold_for_false_alarms(np.append(scores, HARD_MARGIN), rate, len(scenes))
    # A few quiet frames are no reason to go below the SVM's own boundary.
    least = HARD_MARGIN if rate * len(scenes) >= _EVIDENCE else 0
    return model.with_threshold(max(margin, least))
