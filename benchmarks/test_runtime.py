"""The host runtime against a linear SVM: float32 BLAS, and scikit-learn's LinearSVC.

Speed doesn't depend on the weights, so both sides get random ones.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pytest
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from ikrt import Model
from ikrt.runtime import threads
from ikrt.tables.encoder import Encoder, Kind
from tests.runtime.oracle import LAYOUTS, random_model


@dataclass(frozen=True)
class Case:
    rows: int = 10_000
    features: int = 100
    classes: int = 2
    dtype: str = "float32"
    order: str = "C"
    layout: str = "linear16"
    segments: int = 16
    encoder: str = "affine"
    threads: int = 1

    def __str__(self):
        changed = {k: v for k, v in vars(self).items() if v != getattr(Case, k)}
        others = [f"{k} {v}" for k, v in changed.items() if k not in ("rows", "features", "dtype")]
        return ", ".join([f"{self.rows:,} x {self.features:,} {self.dtype}", *others])

    @property
    def X(self):
        return _values(self.rows, self.features, self.dtype, self.order)

    def model(self):
        outputs = 1 if self.classes == 2 else self.classes
        fixed = random_model(0, self.layout, self.features, outputs, segments=self.segments)
        kinds = np.full(self.features, Kind[self.encoder.upper()], np.uint8)
        return Model(replace(fixed, encoder=Encoder(kinds, Encoder.identity(self.features).knots)))

    def linear_svc(self):
        svm, outputs = LinearSVC(), 1 if self.classes == 2 else self.classes
        svm.coef_ = np.random.default_rng(0).normal(size=(outputs, self.features))
        svm.intercept_, svm.classes_ = np.zeros(outputs), np.arange(self.classes)
        svm.n_features_in_ = self.features
        return svm


@lru_cache(1)
def _values(rows, features, dtype, order):
    values = np.random.default_rng(0).integers(0, 256, (rows, features), np.uint8)
    return values.astype(dtype, order=order)


HEADLINE = Case(features=1360)
PREDICT = [
    Case(),
    *(Case(rows=rows) for rows in (1, 100, 100_000)),
    *(Case(features=features) for features in (4, 10_000)),
    Case(rows=100_000, features=4),
    Case(rows=1, features=10_000),
    Case(rows=1, features=10_000, encoder="knots"),
    *(Case(classes=100, layout=layout) for layout in LAYOUTS),
    Case(classes=100, layout="wide", segments=256),
    *(Case(dtype=dtype) for dtype in ("uint8", "float64", "int64")),
    Case(dtype="uint8", encoder="identity"),
    Case(order="F"),
    Case(order="F", dtype="float64"),
    *(Case(layout=layout) for layout in ("const16", "wide")),
    Case(layout="wide", segments=256),
    *(Case(encoder=encoder) for encoder in ("identity", "knots", "step")),
    *(Case(dtype=dtype, encoder="knots") for dtype in ("uint8", "float64")),
    Case(rows=100_000, threads=2),
    Case(classes=100, threads=2),
]


def measure(benchmark, group, who, function, *arguments, n_threads=1):
    benchmark.group, benchmark.extra_info["who"] = group, who
    with threadpool_limits(n_threads), threads.limit(n_threads):
        function(*arguments)
        benchmark(function, *arguments)


pytestmark = pytest.mark.benchmark(max_time=0.3)


@pytest.mark.parametrize("who", [*LAYOUTS, "float32 BLAS"])
@pytest.mark.parametrize("n_threads", [1, 2])
def test_scores(benchmark, who, n_threads):
    case = replace(HEADLINE, threads=n_threads)
    group = f"scores, {case}".replace("float32", "codes")
    if who in LAYOUTS:
        model = replace(case, layout=who).model()
        who, call = f"ikrt {who}", (model.scores, model.encode(case.X))
    else:
        call = (np.matmul, case.X, case.X[0].copy())
    measure(benchmark, group, who, *call, n_threads=n_threads)


@pytest.mark.parametrize("who", ["ikrt", "LinearSVC.decision_function"])
def test_scores_of_one_row(benchmark, who):
    case = replace(HEADLINE, rows=1, dtype="uint8")
    function = case.model().scores if who == "ikrt" else case.linear_svc().decision_function
    measure(benchmark, f"scores, {case}", who, function, case.X)


@pytest.mark.parametrize("who", ["affine", "knots", "float32 BLAS"])
def test_decision_function(benchmark, who):
    X = HEADLINE.X
    if who == "float32 BLAS":
        call = (np.matmul, X, X[0].copy())
    else:
        who, call = f"ikrt {who}", (replace(HEADLINE, encoder=who).model().decision_function, X)
    measure(benchmark, f"decision_function, {HEADLINE}", who, *call)


@pytest.mark.parametrize("who", ["affine", "knots", "wide", "NumPy cast to uint8"])
def test_encode(benchmark, who):
    if who.startswith("NumPy"):
        call = (HEADLINE.X.astype, np.uint8)
    else:
        case = replace(HEADLINE, **{"layout" if who == "wide" else "encoder": who})
        who, call = f"ikrt {who}", (case.model().encode, HEADLINE.X)
    measure(benchmark, f"encode, {HEADLINE}", who, *call)


@pytest.mark.parametrize("who", ["ikrt", "LinearSVC"])
@pytest.mark.parametrize("case", PREDICT, ids=str)
def test_predict(benchmark, case, who):
    model = case.model() if who == "ikrt" else case.linear_svc()
    measure(benchmark, f"predict, {case}", who, model.predict, case.X, n_threads=case.threads)
