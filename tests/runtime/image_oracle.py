"""The descriptor and the detector in plain NumPy, from the docs: no bands, rings or heaps."""

from dataclasses import replace

import numpy as np

from ikrt.features.pool import window_pool
from ikrt.features.scanner import ENTRY, Gate, Scanner
from ikrt.tables.encoder import Encoder
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize_float
from tests.runtime import oracle

DIRECTIONS = [(1, 0), (2, 1), (1, 1), (1, 2), (0, 1), (-1, 2), (-1, 1), (-2, 1), (-1, 0)]
NEIGHBOURS = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
UNIFORM = [p for p in range(256) if (p ^ (p << 1 & 255 | p >> 7)).bit_count() <= 2]
BINS = np.array([UNIFORM.index(p) if p in UNIFORM else 58 for p in range(256)])


def votes(dx, dy):
    """(8, ...): the gradient as multiples of the two directions around it, by Cramer's rule."""
    flip = (dy < 0) | ((dy == 0) & (dx < 0))
    dx, dy = np.where(flip, -dx, dx), np.where(flip, -dy, dy)
    result = np.zeros((8, *dx.shape), np.int64)
    for k in range(8):
        (ax, ay), (bx, by) = DIRECTIONS[k : k + 2]
        first, second = dx * by - dy * bx, ax * dy - ay * dx
        between = (first > 0) & (second >= 0)
        result[k] += first * between
        result[(k + 1) % 8] += second * between
    return result


def enlarged(crop):
    """Keys's cubic convolution with a = -1, rounded after the rows and after the columns."""
    for _ in range(2):
        distance = abs((np.arange(2 * len(crop))[:, None] - 0.5) / 2 - np.arange(-2, len(crop) + 2))
        near, far = np.polyval([1, -2, 0, 1], distance), np.polyval([-1, 5, -8, 4], distance)
        weights = np.select([distance < 1, distance < 2], [near, far])
        crop = np.floor(weights @ np.pad(crop, ((2, 2), (0, 0)), "edge") + 0.5).clip(0, 255).T
    return crop


def planes(grid, crop):
    """The 69 channels' sums over cells or blocks."""
    side, crop = grid.cell * grid.block, enlarged(crop) if grid.zoom == 2 else crop
    height, width = grid.rows * side, grid.columns * side
    p = np.pad(crop.astype(np.int64), 1, "edge")[grid.top :, grid.left :][: height + 2, : width + 2]

    def pooled(values, n):
        return values.reshape(-1, height // n, n, width // n, n).sum(axis=(2, 4))

    sums = pooled(votes(p[1:-1, 2:] - p[1:-1, :-2], p[2:, 1:-1] - p[:-2, 1:-1]), grid.cell)
    sums = sums * np.array([2, 4, 3, 4, 2, 4, 3, 4])[:, None, None] // 2
    fine = np.vstack([sums.sum(0, keepdims=True), sums, pooled(p[1:-1, 1:-1], grid.cell)])
    patterns = sum(
        (p[y : y + height, x : x + width] > p[1:-1, 1:-1]) << bit
        for bit, (y, x) in enumerate(NEIGHBOURS)
    )
    return [*(fine >> grid.shift), *pooled(BINS[patterns] == np.c_[:59][:, None], side)]


def describe(descriptor, crop):
    channels = planes(descriptor.grid, crop)

    def total(plane, x, y, dx, dy, width, height, factor):
        x = min(max(x + dx, 0), plane.shape[1] - width)
        y = min(max(y + dy, 0), plane.shape[0] - height)
        return int(plane[y : y + height, x : x + width].sum()) % 65536 * factor // 4096

    codes = []
    for channel, shape, x, y in descriptor.features.tolist():
        width, height, floor, minus, norm = descriptor.shapes[shape].tolist()
        area = total(channels[channel], x, y, 0, 0, width, height, 4096)
        contrast = floor + total(channels[0], x, y, *norm)
        if minus[2]:
            difference = area - total(channels[channel], x, y, *minus)
            ratio = 128 * abs(difference) // (abs(difference) + contrast)
            codes.append(127 - ratio if difference < 0 else 128 + ratio)
        else:
            codes.append(256 * area // (area + contrast))
    return np.array(codes, np.uint8)


def level(frame, scale, xs, ys):
    """The pixels of a pyramid level at these columns and rows."""
    octave = max(int(scale).bit_length() - 17, 0)
    n, step = 1 << octave, scale >> octave
    h, w = frame.shape[0] // n, frame.shape[1] // n
    pixels = frame[: h * n, : w * n].reshape(h, n, w, n).sum(axis=(1, 3), dtype=np.int64)
    pixels = (pixels + n * n // 2) // (n * n)
    for places in (ys, xs):
        position = np.asarray(places) * step + step // 2 - 32768
        first, second = (np.clip((position >> 16) + k, 0, len(pixels) - 1) for k in (0, 1))
        share = (position >> 8 & 255)[:, None]
        pixels = ((pixels[first] * (256 - share) + pixels[second] * share + 128) >> 8).T
    return pixels.astype(np.uint8)


def detect(model, frame, threshold, min_height, scale_step):
    """(n, 5) integer boxes. Each window is cut out and classified as a crop."""
    fixed = model.fixed
    descriptor, scanner = fixed.descriptor, fixed.scanner
    window, size = np.array(model.window_size), np.array(scanner.object_size)
    side, extent = 2 * descriptor.grid.cell, np.array(frame.shape[::-1])
    pad = (window - size) // (2 * side) * side
    scale, hits = (min_height << 16) // size[1], []
    while ((room := (extent << 16) // scale + 2 * pad - window) >= 0).all():
        pixels = level(
            frame, scale, *(np.arange(n) - p for n, p in zip(room + window, pad, strict=True))
        )
        views = np.lib.stride_tricks.sliding_window_view(pixels, window[::-1])[::side, ::side]
        crops = views.reshape(-1, *window[::-1])
        passed = np.ones(len(crops), bool)
        for gate in scanner.gates:
            passed &= gate.sums(descriptor.transform(crops)) > gate.threshold
        scores = oracle.scores(fixed, model.encode(crops)).ravel()
        for index in np.flatnonzero(passed & (scores > threshold)):
            hits.append((-int(scores[index]), scale, *divmod(index, views.shape[1])))
        scale = scale * scale_step >> 16

    boxes = []
    for loss, scale, row, column in sorted(hits):
        start = np.array([column, row]) * side - pad + (window - size) / 2
        low, high = (
            np.minimum(np.floor(p * scale / 65536 + 0.5), extent) for p in (start, start + size)
        )
        for other in boxes:
            common = np.minimum(high, other[:2] + other[2:4]) - np.maximum(low, other[:2])
            if 20 * common.clip(0).prod() > 13 * min((high - low).prod(), other[2:4].prod()):
                break
        else:
            boxes.append(np.array([*low, *(high - low), -loss], np.int64))
    return np.array(boxes, np.int64).reshape(-1, 5)


def texture(rng, height, width):
    """Grey levels with structure at several scales, from black to white."""
    image = sum(
        np.kron(rng.normal(0, 45, (height // n + 1, width // n + 1)), np.ones((n, n)))[
            :height, :width
        ]
        for n in (1, 3, 11)
    )
    return np.clip(image + 128, 0, 255).astype(np.uint8)


def random_detector(seed=0, window=(24, 40), object_size=(12, 30), layout="const16", features=48):
    """Random curves behind two gates, each of which passes about half of the windows."""
    rng = np.random.default_rng(seed)
    pool = window_pool(*window)
    descriptor = pool.take(rng.choice(len(pool), features, replace=False))
    codes = descriptor.transform([texture(rng, *window[::-1]) for _ in range(40)])
    gates = []
    for count in (3, 7):
        entries = np.zeros(count, ENTRY)
        entries["feature"] = rng.integers(features, size=count)
        entries["bins"] = rng.integers(-128, 128, (count, 16))
        gates.append(Gate(entries, int(np.median(Gate(entries, 0).sums(codes)))))
    curves = rng.normal(0, 0.05, (1, features, 17)).cumsum(axis=2)
    float_model = FloatModel.of_all_columns(Encoder.identity(features), curves, np.zeros(1))
    float_model = replace(
        float_model, bias=-float_model.decision_function(codes).mean(keepdims=True)
    )
    return quantize_float(
        float_model,
        codes,
        layout=layout,
        descriptor=descriptor,
        scanner=Scanner(object_size, tuple(gates)),
    )


def without_gates(model):
    fixed = replace(model.fixed, scanner=Scanner(model.object_size))
    return Model(fixed, model.float_model, model.classes)
