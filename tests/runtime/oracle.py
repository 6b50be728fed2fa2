"""The fixed-point arithmetic in plain NumPy, and random models and rows to try it on.

It shares no code with the C or the Cython, which must equal it bit for bit.
"""

from dataclasses import replace

import numpy as np

from ikrt.features.pool import crop_pool, window_pool
from ikrt.features.scanner import ENTRY, Gate, Scanner
from ikrt.tables.encoder import Encoder, Kind
from ikrt.tables.fixed_model import FixedModel

OK, CLAMPED, ERR_INPUT = 0, 1, -3
LAYOUTS = ("const16", "linear16", "wide")


def encode(model, X):
    """(n, features) codes. Those of a row that `statuses` refuses mean nothing."""
    X = _used(model, X)
    codes = np.empty(X.shape, np.int64)
    for i, (kind, knots) in enumerate(zip(model.encoder.kinds, model.encoder.knots, strict=True)):
        with np.errstate(all="ignore"):
            codes[:, i] = np.minimum(np.floor(256 * _u(kind, knots, X[:, i])), 65535)
    return codes.astype(np.uint16) if model.layout == "wide" else (codes // 256).astype(np.uint8)


def statuses(model, X):
    """(n,) what the C returns for each row."""
    X = _used(model, X)
    knots, (below, above) = model.encoder.knots, model.open_ends.T
    refused = ~np.isfinite(X) | (model.non_negative & (X < 0))
    clamped = (below & (knots[:, 0] > X)) | (above & (knots[:, -1] < X))
    return np.where(refused.any(axis=1), ERR_INPUT, np.where(clamped.any(axis=1), CLAMPED, OK))


def scores(model, codes):
    """(n,) int64 for one output, else (n, outputs)."""
    codes = np.asarray(codes).astype(np.int64)
    tables, feature = model.tables.astype(np.int64), np.arange(codes.shape[1])
    width = 65536 // (tables.shape[2] - 1) if model.layout == "wide" else 16
    segment, along = np.divmod(codes, width)
    terms = tables[:, feature, segment]
    if model.layout != "const16":
        terms = terms * (width - along) + tables[:, feature, segment + 1] * along
    if model.layout == "wide":
        terms = (terms + width // 2) // width
    totals = terms.sum(axis=2).T + model.bias
    return totals[:, 0] if len(tables) == 1 else totals


def predict(model, codes):
    """(n,) class indices."""
    totals = scores(model, codes)
    return (totals > model.threshold).astype(int) if totals.ndim == 1 else totals.argmax(axis=1)


def random_model(
    seed=0,
    layout="linear16",
    features=21,
    outputs=1,
    *,
    kinds=tuple(Kind),
    whole=False,
    segments=16,
    spare_inputs=0,
    open_ends=False,
    non_negative=False,
):
    """Random tables, and encoders of `kinds` whose columns differ widely in offset and spread."""
    rng = np.random.default_rng(seed)
    dtype = np.int16 if layout == "wide" else np.int8
    shape = (outputs, features, segments + (layout != "const16"))
    kinds = rng.permutation(np.resize(np.array(kinds, np.uint8), features))
    spread = 10.0 ** rng.uniform(*((0, 5) if whole else (-3, 8)), (features, 1))
    knots = spread * (np.cumsum(rng.exponential(size=(features, 17)), axis=1) - 8)
    knots += spread * rng.normal(0, 8, (features, 1))
    knots = (np.rint(knots) if whole else knots).astype(np.float32)
    knots[kinds == Kind.IDENTITY] = np.arange(0, 257, 16)
    return FixedModel(
        layout=layout,
        tables=rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True),
        bias=rng.integers(-500, 500, outputs, np.int32),
        scale=64.0,
        threshold=int(rng.integers(-100, 100)) if outputs == 1 else 0,
        n_inputs=features + spare_inputs,
        columns=np.sort(rng.permutation(features + spare_inputs)[:features]).astype(np.int32),
        encoder=Encoder(kinds, knots),
        open_ends=rng.random((features, 2)) < (0.1 if open_ends else 0),
        non_negative=non_negative,
    )


def random_image_model(
    seed=0,
    layout="const16",
    features=40,
    outputs=1,
    *,
    size=(16, 24),
    detector=False,
    channels=None,
):
    """Random tables on random features of these `channels`. A detector's gate passes about half."""
    rng = np.random.default_rng(seed)
    pool = window_pool(*size) if detector else crop_pool(*size, zoom=1 + seed // 2 % 2)
    offered = np.arange(len(pool))
    if channels is not None:
        offered = offered[np.isin(pool.features["channel"], channels)]
    descriptor = pool.take(np.sort(rng.choice(offered, features, replace=False)))
    gate = Gate(np.array([(i, rng.integers(-99, 100, 16)) for i in range(3)], ENTRY), 0)
    return replace(
        random_model(seed, layout, features, outputs, kinds=[Kind.IDENTITY]),
        descriptor=descriptor,
        scanner=Scanner((size[0] // 2, size[1] * 3 // 4), (gate,)) if detector else None,
    )


def random_rows(model, n=200, seed=0):
    """float32 rows between, on, one step beside and beyond the knots."""
    rng = np.random.default_rng(seed)
    knots = model.encoder.knots.astype(np.float64)
    feature, segment = np.arange(len(knots)), rng.integers(0, 16, (n, len(knots)))
    along = rng.choice([0, 1, -3, 4, np.nan], segment.shape, p=[0.1, 0.1, 0.02, 0.02, 0.76])
    along = np.where(np.isnan(along), rng.random(segment.shape), along)
    left, right = knots[feature, segment], knots[feature, segment + 1]
    used = np.clip(left + along * (right - left), -3e38, 3e38).astype(np.float32)
    used = np.nextafter(used, used + rng.integers(-1, 2, used.shape).astype(np.float32) * abs(used))
    X = rng.normal(size=(n, model.n_inputs)).astype(np.float32)
    X[:, model.columns] = used
    return X


def _used(model, X):
    with np.errstate(over="ignore"):
        return np.asarray(X)[:, model.columns].astype(np.float32)


def _u(kind, knots, x):
    if kind == Kind.STEP:
        return np.where(x >= knots[-1], 255.0, 0.0)
    if kind == Kind.IDENTITY:
        return np.clip(np.nan_to_num(x), 0, 256).astype(np.float64)
    knots = knots if kind == Kind.KNOTS else knots[[0, -1]]
    height, widths = 256 / (len(knots) - 1), np.diff(knots.astype(np.float64))
    slopes = np.where(widths > 0, np.minimum(height / widths, np.finfo(np.float32).max), 0)
    segment = np.clip(np.searchsorted(knots, x, side="right") - 1, 0, len(widths) - 1)
    rise = (x - knots[segment]) * slopes.astype(np.float32)[segment]
    return height * segment + np.clip(np.nan_to_num(rise), 0, height).astype(np.float64)
