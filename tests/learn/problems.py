"""Tables for tests and benchmarks: synthetic ones, real ones, and ways to damage them."""

from typing import NamedTuple

import numpy as np
from sklearn import datasets

SHIPPED = ("breast_cancer", "wine", "iris", "digits", "diabetes")
DAMAGE = ("clean", "heavy tails", "spikes", "outlier")


def bumps(rows=300, columns=5, classes=2, seed=0):
    """Values in [0, 1) whose class follows a noisy sum of curves that no straight line fits."""
    random = np.random.default_rng(seed)
    X = random.random((rows, columns), np.float32).astype(np.float64)
    score = np.cos(2 * np.pi * X[:, :3]).sum(axis=1) + 0.2 * random.standard_normal(rows)
    return X, np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)


def noisy_bytes(rows, columns, classes=2, seed=0):
    """uint8 rows around a centre for each class, built in blocks to take no other memory."""
    random = np.random.default_rng(seed)
    centres = random.normal(128, 45 / np.sqrt(columns), (classes, columns)).astype(np.float32)
    y = random.permutation(rows) % classes
    X = np.empty((rows, columns), np.uint8)
    for start in range(0, rows, 1000):
        block = centres[y[start : start + 1000]]
        block += 100 * random.random(block.shape, np.float32) - 50
        X[start : start + 1000] = block.clip(0, 255)
    return X, y


class Shape(NamedTuple):
    rows: int
    columns: int = 100
    classes: int = 2
    dtype: str = "float64"
    order: str = "C"
    tails: str = "light"  # heavy ones get knots

    def __str__(self):
        unusual = [f"{self.classes} classes"] * (self.classes > 2)
        unusual += ["Fortran order"] * (self.order == "F") + ["knots"] * (self.tails == "heavy")
        return ", ".join([f"{self.rows:,} x {self.columns:,} {self.dtype}", *unusual])

    def table(self):
        X, y = noisy_bytes(self.rows, self.columns, self.classes)
        return (np.exp(X / 8) if self.tails == "heavy" else X).astype(self.dtype, self.order), y


def along_each_axis(base, *changes):
    types = {"dtype": "uint8"}, {"dtype": "float32"}, {"order": "F"}, {"tails": "heavy"}
    return [base._replace(**change) for change in ({}, {"columns": 4}, *types, *changes)]


def real_table(name, data_dir=None):
    if name == "heart_scale":
        X, y = datasets.load_svmlight_file(data_dir / "samples" / name)
        return X.toarray(), y
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X, y > np.median(y) if name == "diabetes" else y


def damaged(X, damage, seed=0):
    random = np.random.default_rng(seed)
    spread = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    X = X.copy()
    if damage == "heavy tails":
        return np.exp(np.minimum(2 * (X - X.mean(axis=0)) / spread, 40))
    if damage == "spikes":
        X += (random.random(X.shape) < 0.02) * random.choice([-1000, 1000], X.shape) * spread
    if damage == "outlier":
        X[random.integers(len(X))] = 1e12
    return X
