import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ikrt
from ikrt.errors import BudgetError
from ikrt.tables.encoder import Kind
from ikrt.workflow.budget_costs import largest_within
from ikrt.workflow.fit_samples import Samples
from tests.workflow.shapes import rings_and_discs


def rows(count=3000, seed=0, columns=30):
    """Columns 3, 11 and 20 decide the class, and the others are noise."""
    X = np.random.default_rng(seed).uniform(-1, 1, (count, columns))
    return X, np.where(X[:, 3] - X[:, 11] + 2 * abs(X[:, 20]) > 1, "skid", "grip")


def accuracy(model, data):
    return np.mean(model.predict(data[0]) == data[1])


def smallest(data, **budget):
    with pytest.raises(BudgetError, match="smallest possible") as refusal:
        ikrt.train(data, **budget)
    return [int(n) for n in re.findall(r"\d+", str(refusal.value).split("takes")[1])]


@given(st.lists(st.integers(0, 200), min_size=1, max_size=60), st.integers(0, 6000))
def test_the_largest_count_is_that_of_trying_all(steps, limit):
    costs = np.cumsum(steps)
    assert largest_within(lambda k: costs[k - 1], limit, len(costs)) == (costs <= limit).sum()


def test_a_byte_budget_is_spent_on_the_columns_that_matter():
    model = ikrt.train(rows(), max_model_bytes=150)
    assert len(model.to_bytes()) <= 150 and model.fixed.columns.tolist() == [3, 11, 20]
    assert accuracy(model, rows(seed=1)) > 0.96
    assert model.provenance["budget"] == {"max_model_bytes": 150}


def test_noise_is_dropped_even_if_it_would_fit():
    model = ikrt.train(rows(600, columns=300), max_model_bytes=100_000)
    assert len(model.fixed.columns) < 100 and accuracy(model, rows(seed=1, columns=300)) > 0.9


@pytest.mark.parametrize("data", [rows(400), rings_and_discs(60)], ids=["table", "crops"])
def test_the_smallest_size_that_a_refusal_names_is_exact(data):
    (least,) = smallest(data, max_model_bytes=10)
    assert ikrt.train(data, max_model_bytes=least).model_bytes <= least
    assert smallest(data, max_model_bytes=least - 1) == [least]


def test_knots_are_bought_only_where_they_fit():
    def heavy(seed):
        X, y = rows(seed=seed)
        return np.sinh(9 * X), y

    small, large = (ikrt.train(heavy(0), max_model_bytes=size) for size in (170, 500))
    assert small.model_bytes <= 170 and Kind.KNOTS not in small.fixed.encoder.kinds
    assert large.model_bytes <= 500 and Kind.KNOTS in large.fixed.encoder.kinds
    assert 0.7 < accuracy(small, heavy(1)) < accuracy(large, heavy(1))


def test_a_rare_class_keeps_its_column():
    def faults(seed):
        X, y = rows(12_000, seed)
        y = np.where(X[:, 3] > 0, "left", "right")
        X[::300, 25], y[::300] = X[::300, 25] + 3, "fault"
        return X, y

    model = ikrt.train(faults(0), max_model_bytes=200)
    assert model.model_bytes <= 200
    assert min(ikrt.evaluate(model, faults(1)).recall.values()) > 0.9


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m0plus"])
def test_an_instruction_budget_holds_on_new_rows(target):
    (least,) = smallest(rows(), max_instructions=5, target=target)
    assert len(ikrt.train(rows(), max_instructions=least, target=target).fixed.columns) == 1
    model = ikrt.train(rows(), max_instructions=4 * least, target=target)
    report = ikrt.simulate(model, rows(500, seed=1), target=target).to_dict()
    assert report["instructions"] <= 4 * least and report["accuracy"] > 0.9


def test_a_tight_instruction_budget_drops_whole_families():
    crops, unseen = rings_and_discs(100), rings_and_discs(100, seed=1)
    model = ikrt.train(crops, max_instructions=9000, max_model_bytes=2000)
    report = ikrt.simulate(model, unseen).to_dict()
    assert report["instructions"] <= 9000 and report["model_bytes"] <= 2000
    assert "gradient" not in model.fixed.descriptor.channels and report["accuracy"] > 0.9


def test_the_curve_spans_all_sizes_and_leaves_the_model_alone():
    data = rows(columns=21)
    model = ikrt.train(data, max_model_bytes=150, curve=True)
    assert model.to_bytes() == ikrt.train(data, max_model_bytes=150).to_bytes()
    curve = [row for row in model.provenance["cost_curve"] if row["layout"] == "const16"]
    assert (curve[0]["features"], curve[-1]["features"]) == (1, 21)
    assert np.all(np.diff([row["instructions"] for row in curve]) > 0)
    by_size = {row["features"]: row for row in curve}
    assert by_size[1]["accuracy"] < 0.8 < 0.95 < by_size[3]["accuracy"]


def test_thinning_keeps_rare_classes_whole():
    labels = np.repeat([0, 1, 2], [5000, 7, 3000])
    some = Samples(np.arange(len(labels)), labels, np.arange(3)).at_most(207)
    assert np.bincount(some.labels).tolist() == [100, 7, 100]
    assert np.array_equal(labels[some.X], some.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_model_bytes": 0}, "max_model_bytes must be"),
        ({"max_instructions": "many"}, "max_instructions must be"),
        ({"max_instructions": 100, "target": "z80"}, "cortex-m4"),
    ],
)
def test_a_bad_budget_is_named(options, message):
    with pytest.raises(ikrt.InputError, match=message):
        ikrt.train(rows(50), **options)
