"""Models with random tables, and inputs for them. A wrong lookup can't hide in such a table."""

from dataclasses import replace

import numpy as np
from skimage.data import camera

from ikrt.features.pool import crop_pool, window_pool
from ikrt.features.scanner import ENTRY, Gate, Scanner
from ikrt.tables.encoder import Kind
from ikrt.tables.model import Model
from tests.runtime.oracle import random_model, random_rows


def rows(layout, input_type="float32", features=37, outputs=1, **options):
    """A model with every encoder, unless `kinds` says otherwise, and rows for it."""
    fixed = random_model(1, layout, features, outputs, whole=input_type != "float32", **options)
    X = random_rows(fixed, 60)
    if input_type == "uint8":
        X = np.random.default_rng(0).integers(0, 256, X.shape)
    return Model(fixed), X.astype(input_type)


def crops(layout, outputs=1):
    images = camera()[100:316, 150:330].reshape(6, 36, 10, 18).swapaxes(1, 2).reshape(-1, 36, 18)
    zoom = 2 if layout == "const16" else 1
    return Model(_image_model(crop_pool(18, 36, zoom), layout, outputs)), images


def detector(layout):
    """It has a gate that about half of the windows pass, and a threshold that fewer do."""
    fixed = _image_model(window_pool(24, 48), layout, 1)
    frame = np.ascontiguousarray(camera()[60:420:6, 100:512:6])
    windows = np.lib.stride_tricks.sliding_window_view(frame, (48, 24))[::2, ::2].reshape(
        -1, 48, 24
    )
    entries = np.zeros(9, ENTRY)
    entries["feature"] = np.arange(0, 90, 10)
    entries["bins"] = np.random.default_rng(0).integers(-128, 128, (9, 16))
    sums = Gate(entries, 0).sums(fixed.descriptor.transform(windows))
    scores = Model(fixed).scores(Model(fixed).encode(windows))
    scanner = Scanner((12, 36), (Gate(entries, int(np.median(sums))),))
    return Model(replace(fixed, scanner=scanner, threshold=int(np.quantile(scores, 0.8)))), frame


def _image_model(pool, layout, outputs):
    descriptor = pool.take(np.linspace(0, len(pool) - 1, 101).astype(int))
    assert descriptor.channels == ("gradient", "grey", "lbp")
    fixed = random_model(2, layout, len(descriptor), outputs, kinds=[Kind.IDENTITY])
    return replace(fixed, descriptor=descriptor)
