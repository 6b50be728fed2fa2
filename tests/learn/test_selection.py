import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikrt.learn import selection
from ikrt.learn.elimination import RIDGE, eliminate
from ikrt.learn.kernels import TOTAL_WEIGHT, knot_gram
from ikrt.learn.selection import Prices, Problem, rank, shrink

GRAM = knot_gram("intersection")


def planted(columns, rows=1500):
    """The class is a sum over the first three columns, and rises and falls along one of them."""
    codes = np.random.default_rng(0).integers(0, 256, (rows, columns), dtype=np.uint8)
    u = codes / 128 - 1
    return codes, np.where(u[:, 0] - u[:, 1] + 2 * abs(u[:, 2]) > 1, 1, -1).astype(np.int8)


def problem_of(codes, signs):
    return Problem(codes, np.atleast_2d(signs), np.ones(len(codes)), GRAM)


@given(st.integers(0, 1000), st.integers(2, 24), st.integers(1, 3))
def test_elimination_is_that_of_solving_each_regression_afresh(seed, terms, outputs):
    random = np.random.default_rng(seed)
    values = random.normal(size=(outputs, 60, terms)) @ random.normal(size=(terms, terms))
    covariances = values.transpose(0, 2, 1) @ values
    prices = random.uniform(1, 3, terms)

    def explained(kept):
        total = 0
        for covariance in covariances:
            block, target = covariance[np.ix_(kept, kept)], covariance.sum(axis=1)[kept]
            total += target @ np.linalg.solve(block + RIDGE * np.diag(np.diag(block)), target)
        return total

    left, expected = list(range(terms)), []
    while len(left) > 1:
        losses = [(explained(left) - explained([k for k in left if k != j])) for j in left]
        expected.append(left.pop(np.argmin(losses / prices[left])))
    assert eliminate(covariances, 1, prices.take).tolist() == expected


@pytest.mark.parametrize("most_eliminated", [2400, 20])
def test_the_signal_is_found_among_noise(monkeypatch, most_eliminated):
    monkeypatch.setattr(selection, "MOST_ELIMINATED", most_eliminated)
    ranking = rank(problem_of(*planted(200)))
    assert ranking.best(3).tolist() == [0, 1, 2]
    assert sorted(ranking.order) == list(range(200))


def test_one_of_many_copies_stays_and_constants_go_first():
    codes, signs = planted(30)
    codes[:, 10:25], codes[:, 25:] = codes[:, :1], 7
    ranking = rank(problem_of(codes, signs))
    assert sorted(0 if 10 <= column < 25 else column for column in ranking.best(3)) == [0, 1, 2]
    assert sorted(ranking.order[-5:]) == list(range(25, 30))


def test_of_equal_columns_the_cheaper_stays():
    codes, signs = planted(6)
    codes[:, 3:] = codes[:, :3]
    problem = problem_of(codes, signs)
    assert rank(problem, prices=Prices(np.array([9, 1, 9, 1, 9, 1]))).best(3).tolist() == [1, 3, 5]
    # Column 0 has a group to itself, and so pays its whole price.
    shared = [(np.array([0, 1, 1, 1, 1, 1]), np.array([10.0, 10.0]))]
    assert 3 in rank(problem, prices=Prices(np.array([1, 1, 1, 2, 1, 1]), shared)).best(3)


def test_every_class_keeps_its_column():
    codes = np.random.default_rng(0).integers(0, 128, (900, 40), dtype=np.uint8)
    labels = np.arange(900) % 4
    codes[np.arange(900), 10 + labels] += np.where(labels > 0, 128, 0).astype(np.uint8)
    signs = np.where(labels == np.arange(4)[:, None], 1, -1).astype(np.int8)
    assert rank(problem_of(codes, signs)).best(3).tolist() == [11, 12, 13]


def test_shrink_yields_nested_models_that_work():
    codes, signs = planted(50)
    whole, large, small = shrink(codes, signs, 1.0, GRAM, [3, 10, 80])
    assert [len(each.columns) for each in (whole, large, small)] == [50, 10, 3]
    assert set(small.columns) <= set(large.columns)
    assert small.weights.sum() == pytest.approx(TOTAL_WEIGHT)
    margins = small.solution.margins(codes.take(small.columns, axis=1))
    assert np.mean(np.sign(margins) == signs) > 0.95
