"""AdditiveSVC: a support vector classifier whose margin is a sum of one curve for each column."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ikrt.errors import InputError
from ikrt.learn.classifier import MarginClassifier, check_positive
from ikrt.learn.codes import solver_codes
from ikrt.learn.encoding import fit_encoder
from ikrt.learn.evaluators import DEFAULT_BINS, Evaluator, binned
from ikrt.learn.exact_solver import SupportVectorSum, check_size, solve_exactly
from ikrt.learn.kernels import (
    TOTAL_WEIGHT,
    Kernel,
    Values,
    kernel_function,
    knot_gram,
    needs_non_negative,
)
from ikrt.learn.table_solver import solve_tables
from ikrt.progress import track
from ikrt.tables.curves import check_values, dense, row_blocks, squeeze
from ikrt.tables.encoder import U_RANGE, Encoder
from ikrt.tables.float_model import FloatModel
from ikrt.tables.tabulate import FINE_SEGMENTS, column_quantiles, tabulate

DEFAULT_TOLERANCES = {"tables": 0.05, "exact": 1e-3}
SCORED_VALUES = 1 << 23  # each block of rows reads all the support vectors, so blocks are large


class AdditiveSVC(MarginClassifier):
    """A C-SVM with an additive kernel. More than two classes are trained one against all.

    Parameters
    ----------
    kernel : "intersection", "chi2", "hellinger", "jensen_shannon", "linear", a
        ``GeneralizedIntersection``, or your own elementwise function k(x, z).
    C : the cost of a margin violation.
    solver : "tables" trains on 17 knots a column, in time and memory linear in the rows. With
        more than two classes it uses the squared hinge loss.
        "exact" runs libsvm on the Gram matrix, and takes at most 25,000 rows.
    encoder : "auto" learns a map from each column to [0, 256), so that columns need no scaling.
        None applies the kernel to the raw values, unscaled.
    class_weight : None, "balanced", or a factor on C for each label.
    tol : how far a margin may be from its optimality condition; 0.05 for the table solver and
        0.001 for the exact one if None.
    max_iter : the table solver's limit, in passes over the rows.
    random_state : sets the order in which the table solver visits the rows.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_, n_iter_ : as in scikit-learn.
    encoder_ : the learned Encoder, or None.
    support_ : the rows that are support vectors of some output.
    intercept_ : (outputs,), the margin less the sum of ``curves``.
    support_vectors_ : the exact solver's, as the kernel sees them: raw, or u / 256.
    dual_coef_ : the exact solver's (outputs, support vectors), alpha times the label's sign.
    """

    def __init__(
        self,
        kernel: str | Kernel = "intersection",
        C: float = 1.0,
        *,
        solver: str = "tables",
        encoder: str | None = "auto",
        class_weight: dict[Any, float] | str | None = None,
        tol: float | None = None,
        max_iter: int = 1000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.solver = solver
        self.encoder = encoder
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.encoder is None and needs_non_negative(self.kernel)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on an array, a DataFrame or a sparse matrix."""
        self.__dict__.pop("n_iter_", None)  # if this fails, no part of an earlier fit may answer
        if self.solver not in DEFAULT_TOLERANCES:
            raise InputError(f'solver must be "tables" or "exact", not {self.solver!r}')
        if self.encoder not in ("auto", None):
            raise InputError(f'encoder must be "auto" or None, not {self.encoder!r}')
        tol = DEFAULT_TOLERANCES[self.solver] if self.tol is None else self.tol
        check_positive(C=self.C, tol=tol, max_iter=self.max_iter)
        kernel = kernel_function(self.kernel)
        X, labels, weights = self._training_set(X, y, sample_weight)
        if self.solver == "exact":
            check_size(*X.shape)

        self._non_negative = self.encoder is None and needs_non_negative(kernel)
        self._machine: SupportVectorSum | None = None
        self._tables: FloatModel | None = None
        self.encoder_: Encoder | None = None
        if self.encoder is None:
            check_values(X, self._non_negative, self._names)
        else:
            self.encoder_ = fit_encoder(X, labels, weights, self._names)
        solve = self._fit_exact if self.solver == "exact" else self._fit_tables
        solve(X, labels, self.C * weights, kernel, tol)
        return self

    def _fit_tables(
        self, X: Any, labels: NDArray[np.intp], costs: Values, kernel: Kernel, tol: float
    ) -> None:
        if self.encoder_ is not None:
            encoder, gram, weight = self.encoder_, knot_gram(kernel), TOTAL_WEIGHT / X.shape[1]
        else:  # the encoder only places the knots; the kernel is that of their raw values
            placed = fit_encoder(X, labels, costs, self._names, raw_kernel=True)
            encoder, gram, weight = placed, knot_gram(kernel, placed.raw_values()), 1.0
        codes = solver_codes(encoder, X, self._names)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        outputs = self._one_against_all(labels)
        # Against all others, a class that overlaps them is cheapest to give up under the hinge:
        # its margin becomes the constant -1 and ranks nothing. The squared hinge has no such flat.
        solve = partial(
            solve_tables, squared=len(outputs) > 1, tol=tol, max_epochs=self.max_iter, seed=seed
        )
        curves, bias, epochs, converged = [], [], 0.0, True
        is_support = np.zeros(len(labels), bool)
        for signs in track(outputs, "training"):  # every output's alpha could outweigh the codes
            solution = solve(codes, signs, costs, weight, gram)
            curves.append(solution.curves)
            bias.append(solution.bias)
            is_support |= solution.alpha > 0
            epochs, converged = max(epochs, solution.epochs), converged and solution.converged
        if not converged:
            warnings.warn(
                f"the solver has not converged in max_iter={self.max_iter} passes: raise that, or "
                "lower C",
                ConvergenceWarning,
                stacklevel=3,
            )
        self.support_, self.intercept_ = np.flatnonzero(is_support), np.array(bias)
        self._tables = FloatModel.of_all_columns(
            encoder, np.array(curves), self.intercept_, non_negative=self._non_negative
        )
        self.n_iter_ = min(self.max_iter, int(np.ceil(epochs)))

    def _fit_exact(
        self, X: Any, labels: NDArray[np.intp], costs: Values, kernel: Kernel, tol: float
    ) -> None:
        used = np.flatnonzero(costs)
        seen = np.asarray(self._kernel_inputs(dense(X))[used], np.float64)
        self._quantiles = column_quantiles(seen)
        self._bytes_in = X.dtype == np.uint8
        knot_gram(kernel, np.linspace(seen.min(), seen.max(), 17))  # refuses what is no kernel
        weight = 1.0 if self.encoder_ is None else TOTAL_WEIGHT / X.shape[1]
        outputs = self._one_against_all(labels[used])
        machine, support, self.n_iter_ = solve_exactly(
            seen, outputs, costs[used], kernel, weight, tol
        )
        self._machine, self.support_ = machine, used[support]
        self.intercept_ = machine.bias

    @property
    def support_vectors_(self) -> Values:
        return self._exact_solution.vectors

    @property
    def dual_coef_(self) -> Values:
        return self._exact_solution.coefficients

    @property
    def _exact_solution(self) -> SupportVectorSum:
        if self._machine is None:
            raise AttributeError('only solver="exact" keeps its support vectors')
        return self._machine

    def decision_function(self, X: Any) -> Values:
        """Margins: (rows,) for two classes, positive for the second; else (rows, classes)."""
        X = self._rows(X)
        machine = self._machine
        if machine is None:
            return self.float_model().decision_function(X, self._names)
        return self._score(
            machine.by_search if machine.is_piecewise_linear else machine.standard, X
        )

    def curves(self, X: Any) -> Values:
        """(outputs, rows, columns): each column's curve at the raw values X."""
        rows = dense(self._rows(X))
        check_values(rows, self._non_negative, self._names)
        if self._machine is None:
            return self.float_model().terms(rows)
        return self._machine.terms(self._kernel_inputs(rows))

    def float_model(self) -> FloatModel:
        """What `quantize` rounds: the table solver's own model, or the exact one finely sampled."""
        if self.__sklearn_is_fitted__() and self._tables is not None:
            return self._tables
        machine = self._support_vector_sum()
        if self.encoder_ is None:
            return tabulate(
                machine.terms, machine.bias, self._quantiles, self._non_negative, self._bytes_in
            )
        u = np.linspace(0, np.ones(self.n_features_in_), FINE_SEGMENTS + 1)
        curves = machine.terms(u).transpose(0, 2, 1)
        return FloatModel.of_all_columns(self.encoder_, curves, machine.bias)

    def evaluator(self, method: str, bins: int | None = None) -> Evaluator:
        """One of the paper's evaluators, for m support vectors of n columns. Needs solver="exact".

        "standard"  the kernel with every support vector, O(mn)
        "exact"     the same margins by binary search, O(n log m); intersection kernels only
        "linear"    straight lines across equal bins, 30 by default, O(n)
        "constant"  one value for each bin, 100 by default, O(n)
        """
        machine = self._support_vector_sum()
        if method in DEFAULT_BINS:
            bins = DEFAULT_BINS[method] if bins is None else bins
            tables = binned(machine, self.encoder_, bins, method == "linear", self._non_negative)
            return Evaluator(
                lambda X: squeeze(tables(self._rows(X), self._names)),
                self.classes_,
                tables.curves.nbytes,
            )
        if method not in ("standard", "exact"):
            raise InputError(f"method must be standard, exact, linear or constant, not {method!r}")
        if bins is not None:
            raise InputError(f"the {method} evaluator has no bins")
        if method == "standard":
            margins, nbytes = machine.standard, machine.vectors.nbytes
        elif machine.is_piecewise_linear:
            margins = machine.by_search
            entry_bytes = 8 + 8 + 2  # a value, its height and a guide
            nbytes = entry_bytes * self.n_features_in_ * int(np.count_nonzero(self.dual_coef_))
        else:
            raise InputError("only intersection kernels have an exact evaluator by binary search")
        return Evaluator(lambda X: self._score(margins, self._rows(X)), self.classes_, nbytes)

    def _support_vector_sum(self) -> SupportVectorSum:
        check_is_fitted(self)
        if self._machine is None:
            raise InputError('the evaluators need support vectors: train with solver="exact"')
        return self._machine

    def _kernel_inputs(self, rows: np.ndarray) -> Values:
        if self.encoder_ is None:
            return rows if rows.dtype.kind == "f" else rows.astype(np.float64)
        return np.divide(self.encoder_.transform(rows, self._names), U_RANGE, dtype=np.float64)

    def _score(self, margins: Callable[[Values], Values], X: Any) -> Values:
        check_values(X, self._non_negative, self._names)
        out = np.empty((X.shape[0], len(self.intercept_)))
        for rows, block in row_blocks(X, SCORED_VALUES):
            out[rows] = margins(self._kernel_inputs(block))
        return squeeze(out)
