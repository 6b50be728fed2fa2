"""Small data sets that tests write to disk."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def write_image(path, pixels=None, size=(200, 100), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.full(size[::-1], 90, np.uint8) if pixels is None else pixels
    Image.fromarray(pixels).save(path, **options)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def bars(upright, count, seed=0):
    """Noisy 18x36 crops with a bright bar, upright or lying."""
    rng = np.random.default_rng(seed)
    crops = rng.integers(60, 120, (count, 36, 18), np.uint8)
    for crop, at in zip(crops, rng.integers(5, 10, count), strict=True):
        crop[np.s_[:, at : at + 3] if upright else np.s_[2 * at : 2 * at + 3]] += 100
    return crops


def write_bars(folder, count=30, seed=0, names=("lying", "upright")):
    for upright, name in enumerate(names):
        for index, crop in enumerate(bars(upright, count, seed)):
            write_image(folder / name / f"{index}.pgm", crop)
    return folder


def walker():
    """A dark figure, 120 pixels tall, on a light and grainy ground."""
    picture = Image.new("RGB", (120, 160), (190, 180, 170))
    pen, dark = ImageDraw.Draw(picture), (50, 50, 70)
    pen.ellipse((52, 20, 68, 38), dark)
    pen.rounded_rectangle((43, 40, 77, 88), 8, dark)
    pen.line((48, 140, 55, 85, 65, 85, 72, 140), dark, 11)
    grain = np.random.default_rng(0).integers(0, 25, (160, 120, 1), np.uint8)
    return np.array(picture.filter(ImageFilter.GaussianBlur(1))) + grain


def write_walkers(folder, count):
    """Frames of the walker, with YOLO boxes."""
    write_text(folder / "classes.txt", "person")
    for index in range(count):
        write_image(folder / f"{index}.png", walker())
        write_text(folder / f"{index}.txt", "0 0.5 0.5 0.4 0.75")
    return folder


def sensor_rows(count=600, fault_share=0.3, seed=0):
    """Three columns. A fault shifts the first and widens the second."""
    rng = np.random.default_rng(seed)
    fault = rng.permutation(count) < fault_share * count
    X = rng.normal(size=(count, 3))
    X[fault] = X[fault] * [1, 3, 1] + [3, 0, 0]
    return X * [10, 0.1, 1] + [80, 2, 0], np.where(fault, "fault", "ok")


def write_csv(path, X, y, header="speed,pressure,noise,state"):
    rows = [
        ",".join([*map(repr, row), str(label)]) for row, label in zip(X.tolist(), y, strict=True)
    ]
    return write_text(path, "\n".join([header, *rows]))
