import _thread
import threading
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from ikrt.errors import InputError
from ikrt.learn import _table_solver, table_solver
from ikrt.learn.kernels import KERNELS, knot_gram
from ikrt.learn.table_solver import solve_tables
from tests.learn.problems import noisy_bytes

INTERSECTION = knot_gram("intersection")


def problem(rows=200, columns=7, seed=0):
    u, y = noisy_bytes(rows, columns, seed=seed)
    u[:2] = [[0], [255]]
    return u, 2.0 * y - 1


def column_grams(u, gram):
    """The kernel that the solver claims to use, written out for each column."""
    hats = np.stack([np.interp(u.T / 16, np.arange(17), row) for row in np.eye(17)], axis=-1)
    return hats @ gram @ hats.transpose(0, 2, 1)


def margins_of(solution, u):
    return solution.bias + sum(
        np.interp(column / 16, np.arange(17), curve)
        for column, curve in zip(u.T, solution.curves, strict=True)
    )


def gaussian(x, z):
    return np.exp(-10 * (x - z) ** 2)


@pytest.mark.parametrize("kernel", [*KERNELS, gaussian])
@pytest.mark.parametrize("C", [0.05, 10])
def test_it_solves_libsvms_problem(kernel, C):
    u, signs = problem()
    random = np.random.default_rng(1)
    costs, weights = (
        C * random.uniform(0.2, 2, len(u)),
        random.uniform(0, 3, 7) * (np.arange(7) > 0),
    )
    grams = column_grams(u, knot_gram(kernel))
    K = np.tensordot(weights, grams, 1)
    libsvm = SVC(kernel="precomputed", tol=1e-7).fit(K, signs, costs)

    solution = solve_tables(u, signs, costs, weights, knot_gram(kernel), tol=1e-4, max_epochs=10**4)

    assert solution.converged
    np.testing.assert_allclose(margins_of(solution, u), libsvm.decision_function(K), atol=5e-3)
    np.testing.assert_allclose(solution.margins(u), margins_of(solution, u), atol=1e-4)
    signed = solution.alpha * signs
    np.testing.assert_allclose(
        solution.squared_norms, signed @ grams @ signed, rtol=0.01, atol=1e-3
    )
    theirs = np.zeros(len(u))
    theirs[libsvm.support_] = libsvm.dual_coef_[0]
    assert solution.objective == pytest.approx(abs(theirs).sum() - theirs @ K @ theirs / 2, 1e-4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 60), st.integers(1, 13), st.sampled_from([1e-4, 0.1, 5]), st.booleans())
def test_the_duality_gap_closes(rows, columns, C, own_grams):
    u, signs = problem(rows, columns, seed=rows)
    signs[rows // 3 + 1 :] = -1
    signs[0] = 1
    knots = np.sort(np.random.default_rng(columns).random((columns, 17)), axis=1)
    gram = knot_gram("chi2", knots) if own_grams else INTERSECTION
    solution = solve_tables(u, signs, C, 1.0, gram, tol=1e-3, max_epochs=10**5)

    signed = solution.alpha * signs
    hinge = np.maximum(0, 1 - signs * margins_of(solution, u)).sum()
    primal = signed @ column_grams(u, gram).sum(axis=0) @ signed / 2 + C * hinge
    assert solution.converged
    assert np.all((solution.alpha >= 0) & (solution.alpha <= C))
    assert primal - solution.objective == pytest.approx(0, abs=2e-3 * C * rows)


@pytest.mark.parametrize("C", [1e-3, 1, 30])
def test_the_squared_hinge_is_a_hard_margin_with_a_ridge(C):
    u, signs = problem()
    costs = C * np.linspace(0.5, 2, len(u))
    K = column_grams(u, INTERSECTION).sum(axis=0)
    libsvm = SVC(kernel="precomputed", C=1e9, tol=1e-7).fit(K + np.diag(1 / costs), signs)
    solution = solve_tables(u, signs, costs, 1, INTERSECTION, squared=True, tol=1e-4)
    np.testing.assert_allclose(margins_of(solution, u), libsvm.decision_function(K), atol=5e-3)
    assert solution.objective == pytest.approx(abs(libsvm.dual_coef_).sum() / 2, 1e-3)


def test_a_warm_start_needs_little_work():
    u, signs = problem(2000, 20)
    cold = solve_tables(u, signs, 1, 0.5, INTERSECTION, tol=0.01)
    warm = solve_tables(u, signs, 1, 0.5, INTERSECTION, alpha=cold.alpha)
    assert warm.epochs < 1.1 < 3 < cold.epochs
    assert warm.objective == pytest.approx(cold.objective, 1e-3)


def test_rows_of_cost_zero_are_left_out():
    u, signs = problem()
    used = np.arange(len(u)) % 3 > 0
    masked = solve_tables(u, signs, used, 1, INTERSECTION)
    removed = solve_tables(u[used], signs[used], 1, 1, INTERSECTION)
    np.testing.assert_allclose(masked.curves, removed.curves, atol=1e-9)


def test_the_portable_build_gives_the_same_bits(monkeypatch):
    u, signs = problem(500, 39)
    fastest = solve_tables(u, signs, 1, 0.3, INTERSECTION)
    monkeypatch.setattr(table_solver, "_table_solver", _table_solver)
    np.testing.assert_array_equal(solve_tables(u, signs, 1, 0.3, INTERSECTION).alpha, fastest.alpha)


def test_one_class_is_refused():
    u, signs = problem()
    with pytest.raises(InputError, match="both classes"):
        solve_tables(u, signs, signs > 0, 1, INTERSECTION)


def test_the_codes_are_not_copied():
    u, signs = problem(5000, 1000)
    tracemalloc.start()
    solve_tables(u, signs, 1, 0.01, INTERSECTION)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < u.nbytes / 2


def test_other_threads_run_and_ctrl_c_stops_it():
    u, signs = problem(2000, 50)
    threading.Timer(0.1, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        solve_tables(u, signs, 1, 1, INTERSECTION, tol=0, max_epochs=300_000)
    assert time.monotonic() - start < 10  # left alone it takes a minute
