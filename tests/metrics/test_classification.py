import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from ikrt.errors import InputError
from ikrt.metrics.classification import (
    accuracy,
    recall_per_class,
    roc_curve,
    threshold_for_false_alarms,
)

tied_scores = st.lists(st.integers(-4, 4), min_size=2, max_size=60).map(np.array)


@pytest.mark.parametrize("classes", [[3, 7], [-1, 1], ["cat", "bus", "café"]])
def test_accuracy_and_recall_agree_with_scikit_learn(classes):
    labels, predicted = np.random.default_rng(0).choice(classes, (2, 200))
    assert accuracy(labels, predicted) == metrics.accuracy_score(labels, predicted)
    recalls = recall_per_class(labels, predicted)
    assert list(recalls) == sorted(classes)
    assert list(recalls.values()) == pytest.approx(
        metrics.recall_score(labels, predicted, average=None)
    )


@given(tied_scores, st.integers(0, 99))
def test_threshold_is_the_lowest_within_the_rate(scores, percent):
    threshold = threshold_for_false_alarms(scores, percent / 100)
    assert 100 * (scores > threshold).sum() <= percent * len(scores)
    assert 100 * (scores >= threshold).sum() > percent * len(scores)


def test_threshold_from_the_highest_scores_alone():
    scores = np.arange(100.0)
    assert threshold_for_false_alarms(scores, 0.29) == 70
    assert threshold_for_false_alarms(scores[-40:], 0.29, trials=100) == 70
    assert threshold_for_false_alarms(scores[-10:], 0.29, trials=100) == -np.inf


@given(tied_scores, st.randoms())
def test_roc_area_agrees_with_scikit_learn(scores, random):
    positive = [True, False] + [random.random() < 0.5 for _ in scores[2:]]
    assert roc_curve(positive, scores).area == pytest.approx(
        metrics.roc_auc_score(positive, scores)
    )


def test_recall_at_a_false_alarm_rate():
    roc = roc_curve([1, 0, 1, 0], [4, 3, 2, 1])
    assert roc.recall_at([0, 0.49, 0.5]).tolist() == [0.5, 0.5, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: accuracy([1, 2], [[1], [2]]), "one prediction for each label"),
        (lambda: accuracy([], []), "one prediction for each label"),
        (lambda: threshold_for_false_alarms([], 0.1), "no negative samples"),
        (lambda: threshold_for_false_alarms([1, np.nan], 0.1), "NaN at index 1"),
        (lambda: threshold_for_false_alarms([1], 5), "below 1"),
        (lambda: threshold_for_false_alarms([1], np.nan), "below 1"),
        (lambda: roc_curve([1, 1], [0, 1]), "both positive and negative"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("labels", [[0, 1, 2], [-1, 1, 1], ["", "a", "a"]])
def test_labels_are_not_taken_for_truth_values(labels):
    with pytest.raises(InputError, match="true or false"):
        roc_curve(labels, [0.1, 0.2, 0.3])
