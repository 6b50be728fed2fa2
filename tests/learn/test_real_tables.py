"""The default fixed-point model against its float model and boosted stumps, on unseen rows."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold

import ikrt
from tests.learn.problems import DAMAGE, damaged, real_table


def accuracies(X, y):
    """Percentages for the fixed-point model, the float model and the stumps."""
    right = np.zeros(3)
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        svm = ikrt.AdditiveSVC().fit(X[train], y[train])
        stumps = HistGradientBoostingClassifier(max_depth=1).fit(X[train], y[train])
        models = ikrt.quantize(svm, X[train]), svm, stumps
        right += [np.sum(model.predict(X[test]) == y[test]) for model in models]
    return 100 * right / len(y)


@pytest.mark.parametrize("damage", DAMAGE)
def test_breast_cancer(damage):
    X, y = real_table("breast_cancer")
    fixed, unrounded, stumps = accuracies(damaged(X, damage), y)
    assert fixed > unrounded - 0.3
    assert fixed > stumps - 1


@pytest.mark.parametrize("damage", DAMAGE)
def test_heart_scale(damage, data_dir):
    X, y = real_table("heart_scale", data_dir)
    fixed, unrounded, stumps = accuracies(damaged(X, damage), y)
    assert fixed > unrounded - 0.3
    assert fixed > stumps - 1 - 100 / len(y)  # one row; the benchmark repeats the split
