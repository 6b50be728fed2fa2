"""Training and the evaluators on Daimler with the paper's 656 features, beside OpenCV's SVM."""

from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import ikrt
from ikrt.datasets.images import read_image
from ikrt.datasets.load import load
from ikrt.features.edge_energy import EdgeEnergy
from ikrt.features.spatial_pyramid import SpatialPyramid

TIMED_ROWS = 10_000


class OpenCvSvm:
    def fit(self, X, y):
        cv2.setNumThreads(1)
        self.svm = cv2.ml.SVM_create()
        self.svm.setKernel(cv2.ml.SVM_INTER)
        # By default it stops after 1,000 steps, far from the optimum.
        self.svm.setTermCriteria((cv2.TERM_CRITERIA_EPS, 0, 1e-3))
        self.svm.train(X, cv2.ml.ROW_SAMPLE, y.astype(np.int32))
        return self

    def predict(self, X):
        return self.svm.predict(X)[1].ravel()


TRAINERS = {
    "ikrt": ikrt.AdditiveSVC,
    "ikrt raw kernel": lambda: ikrt.AdditiveSVC(encoder=None),
    "ikrt exact solver": lambda: ikrt.AdditiveSVC(solver="exact", encoder=None),
    "OpenCV SVM_INTER": OpenCvSvm,
    "AdditiveChi2Sampler + LinearSVC": lambda: make_pipeline(AdditiveChi2Sampler(), LinearSVC()),
    "LinearSVC": LinearSVC,
}
MODELS = {}  # the slow ones are trained once, by whichever benchmark comes first


@pytest.fixture(scope="module")
def daimler(data_dir):
    def describe(*parts):
        crops = load([data_dir / "DC-ped-dataset_base" / part for part in parts])
        features = EdgeEnergy(cells=(18, 9, 3), block=18).fit_transform(crops.read())
        return features, np.unique(crops.y, return_inverse=True)[1]

    def fitted(who):
        if who not in MODELS:
            MODELS[who] = TRAINERS[who]().fit(*train)
        return MODELS[who]

    @cache
    def accuracy(model):
        return float(np.mean(model.predict(test[0]) == test[1]))

    train, test = describe("1", "2"), describe("T1", "T2")
    yield SimpleNamespace(train=train, rows=test[0][:TIMED_ROWS], fitted=fitted, accuracy=accuracy)
    MODELS.clear()


@pytest.mark.parametrize("who", TRAINERS)
def test_training(benchmark, daimler, who):
    benchmark.group = "fit, Daimler 19,600 x 656"
    rounds = 3 if who in ("ikrt", "ikrt raw kernel") else 1
    MODELS[who] = benchmark.pedantic(TRAINERS[who]().fit, daimler.train, rounds=rounds)
    benchmark.extra_info.update(who=who, accuracy=daimler.accuracy(MODELS[who]))


def time_scoring(benchmark, function, rows, **info):
    benchmark.group = f"kernel SVM scores, Daimler {TIMED_ROWS:,} x 656"
    benchmark.extra_info.update(info)
    slow = info["who"] in ("OpenCV SVM_INTER", "ikrt standard")
    benchmark.pedantic(function, (rows,), rounds=1 if slow else 20)


def test_opencv(benchmark, daimler):
    model = daimler.fitted("OpenCV SVM_INTER")
    size, accuracy = model.svm.getSupportVectors().nbytes, daimler.accuracy(model)
    time_scoring(
        benchmark,
        model.predict,
        daimler.rows,
        who="OpenCV SVM_INTER",
        bytes=size,
        accuracy=accuracy,
    )


@pytest.mark.parametrize("method", ["standard", "exact", "linear", "constant"])
def test_evaluator(benchmark, daimler, method):
    svm = daimler.fitted("ikrt exact solver")
    evaluator = svm.evaluator(method)
    accuracy = daimler.accuracy(evaluator)
    info = {"who": f"ikrt {method}", "bytes": evaluator.nbytes, "accuracy": accuracy}
    time_scoring(benchmark, evaluator.decision_function, daimler.rows, **info)
    assert accuracy == pytest.approx(daimler.accuracy(svm), abs=0.002)


@pytest.mark.parametrize("source", ["codes", "floats"])
@pytest.mark.parametrize("trainer", ["ikrt", "ikrt exact solver"])
def test_fixed_point(benchmark, daimler, trainer, source):
    svm = daimler.fitted(trainer)
    model = ikrt.quantize(svm, daimler.train[0])
    accuracy = daimler.accuracy(model)
    who = f"{trainer}, {model.layout} from {source}"
    info = {"who": who, "bytes": model.model_bytes, "accuracy": accuracy}
    if source == "codes":
        time_scoring(benchmark, model.scores, model.encode(daimler.rows), **info)
    else:
        time_scoring(benchmark, model.decision_function, daimler.rows, **info)
    assert accuracy == pytest.approx(daimler.accuracy(svm), abs=0.002)


@pytest.fixture(scope="module")
def caltech(data_dir):
    """Alternate images of the first 30 in each class train and test."""
    crops = load(data_dir / "101_ObjectCategories")
    chosen = np.concatenate([np.flatnonzero(crops.y == name)[:30] for name in np.unique(crops.y)])
    X, y = SpatialPyramid().transform(read_image(crops.names[i]) for i in chosen), crops.y[chosen]
    svm = ikrt.AdditiveSVC(C=30, solver="exact", encoder=None).fit(X[::2], y[::2])
    return SimpleNamespace(svm=svm, train=X[::2], X=X[1::2], y=y[1::2])


@pytest.mark.parametrize("method", ["exact", "linear", "constant", "quantize"])
def test_caltech(benchmark, caltech, method):
    if method == "quantize":
        model = ikrt.quantize(caltech.svm, caltech.train)
    else:
        model = caltech.svm.evaluator(method, 60 if method == "linear" else None)
    benchmark.group = "kernel SVM predict, Caltech-101"
    predicted = benchmark.pedantic(model.predict, (caltech.X,))
    size = model.model_bytes if method == "quantize" else model.nbytes
    accuracy = float(np.mean(predicted == caltech.y))
    benchmark.extra_info.update(who=f"ikrt {method}", accuracy=accuracy, bytes=size)
