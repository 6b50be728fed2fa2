"""MKLClassifier: an SVM that also learns how much each kernel, on each group of columns, counts."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from ikrt.errors import InputError
from ikrt.learn.classifier import MarginClassifier, check_positive
from ikrt.learn.codes import solver_codes
from ikrt.learn.encoding import fit_encoder
from ikrt.learn.kernels import Kernel, Values, knot_gram
from ikrt.learn.mkl_gram import AdditiveTerm, GramKernels, Term, check_size
from ikrt.learn.mkl_groups import Columns, column_groups, kernels_of_groups
from ikrt.learn.mkl_kernels import Gaussian, Joint, JointSum, JointTerm, Polynomial
from ikrt.learn.mkl_solver import KernelSet, relax, solve_mkl
from ikrt.learn.mkl_tables import TableKernels
from ikrt.tables.curves import check_values, dense, squeeze
from ikrt.tables.encoder import Encoder
from ikrt.tables.float_model import FloatModel

__all__ = ["Gaussian", "MKLClassifier", "Polynomial"]

AUTO_C = 4.0  # at 6, noise groups took over a tenth of the weight on some synthetic problems
MOST_RELAXATION = 20.0  # sharp bends want more, and noisy labels less


@dataclass(frozen=True)
class _AdditivePart:
    """The additive kernels among all, over the encoded columns that any of them reads."""

    places: NDArray[np.intp]  # among all the kernels
    columns: Columns
    encoder: Encoder
    kernels: TableKernels

    def float_model(self, width: int, weights: Values, dual: Values, bias: Values) -> FloatModel:
        kept, curves = self.kernels.curves(weights[self.places], dual)
        columns, closed = self.columns[kept].astype(np.int32), np.zeros((len(kept), 2), bool)
        return FloatModel(width, columns, self.encoder.take(kept), curves, bias, closed)


class MKLClassifier(MarginClassifier):
    """A C-SVM on a learnt convex combination of kernels, each scaled to unit variance.

    More than two classes are trained one against all, and share the kernel weights. If every kernel
    is additive, training works on tables and needs no Gram matrix.

    Parameters
    ----------
    groups : a label for each column, and the groups come in the sorted order of their labels; or a
        dict from labels to lists of columns, which may overlap; or None, for a group a column.
    kernels : the kernel of every group, a list of kernels that every group gets, or a dict from
        each group's label to either. A kernel is any of ``AdditiveSVC``'s, "gaussian" (or "rbf"),
        "polynomial", a ``Gaussian(bandwidth)`` or a ``Polynomial(degree)``.
    C : the cost of a margin violation; a lower one keeps fewer kernels. "auto" learns the weights
        at a C that keeps out kernels on noise (4 / sqrt(rows) for two classes of equal size), and
        then trains the SVM on their sum at up to 20 times that.
    class_weight : None, "balanced", or a factor on C for each label.
    tol : training stops at this relative duality gap.
    max_iter : the limit on rounds of training the SVM and updating the weights.
    random_state : sets the order in which the table solver visits the rows.

    Attributes
    ----------
    kernel_weights_ : (kernels,) group by group. They sum to 1; a dropped kernel's is exactly 0.
    kernels_ : the group's label and the kernel that each weight belongs to.
    groups_ : each group's columns, by its label.
    objective_, duality_gap_ : the primal objective at C_, and its relative gap to the best dual.
    C_ : the C at which the weights were learnt.
    support_, dual_coef_, intercept_ : as ``AdditiveSVC``'s.
    classes_, n_features_in_, feature_names_in_, n_iter_ : as in scikit-learn.
    """

    def __init__(
        self,
        groups: Any = None,
        kernels: Any = "intersection",
        C: float | str = "auto",
        *,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int = 500,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.groups = groups
        self.kernels = kernels
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    @threadpool_limits.wrap(limits=1, user_api="blas")  # more would round, and end, differently
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on an array, a DataFrame or a sparse matrix."""
        self.__dict__.pop("n_iter_", None)  # if this fails, no part of an earlier fit may answer
        X, labels, weights = self._training_set(X, y, sample_weight)
        signs = np.array(self._one_against_all(labels), np.float64)
        cost, relaxation = self.C, 1.0
        if self.C == "auto":
            cost, relaxation = _auto_costs(signs, weights, sample_weight)
        check_positive(C=cost, tol=self.tol, max_iter=self.max_iter)
        costs = float(cost) * weights
        groups = column_groups(self.groups, X.shape[1], self._names)
        labelled = kernels_of_groups(self.kernels, list(groups))
        placed = [(groups[label], kernel) for label, kernel in labelled]
        is_joint = [isinstance(kernel, Joint) for _, kernel in placed]
        if any(is_joint):
            check_size(len(placed), len(labels))
            check_values(X, names=self._names)

        additive = None if all(is_joint) else self._additive_part(X, labels, costs, placed)
        terms: dict[int, JointTerm] = {}
        kernels: KernelSet
        if additive is not None and not any(is_joint):
            kernels = additive.kernels
        else:
            X = np.ascontiguousarray(dense(X))
            for k, (columns, kernel) in enumerate(placed):
                if isinstance(kernel, Joint):
                    terms[k] = JointTerm.fit(kernel, columns, X, costs)
            kernels = grams = GramKernels(_all_terms(terms, additive), X, costs)
        solution = solve_mkl(kernels, signs, costs, self.tol, int(np.ceil(self.max_iter)))
        if solution.gap > self.tol:
            warnings.warn(
                f"the kernel weights have not converged in max_iter={self.max_iter} rounds: the"
                f" duality gap is {solution.gap:.2g}, not {self.tol:g}. Raise max_iter, or lower C",
                ConvergenceWarning,
                stacklevel=3,
            )
        if relaxation > 1:
            solution = relax(kernels, solution, signs, relaxation * costs)

        beta, dual = solution.weights, solution.coefficients
        self.groups_, self.kernels_, self.kernel_weights_ = groups, labelled, beta
        self.C_, self.n_iter_ = float(cost), solution.rounds
        self.objective_, self.duality_gap_ = solution.objective, solution.gap
        self.support_ = np.flatnonzero(dual.any(axis=0))
        self.dual_coef_, self.intercept_ = dual[:, self.support_], solution.bias
        self._tables = self._joint = None
        if additive is not None and beta[additive.places].any():
            self._tables = additive.float_model(X.shape[1], beta, dual, solution.bias)
        if kept := [k for k in terms if beta[k]]:
            factors = (beta * grams.scales)[kept]
            self._joint = JointSum([terms[k] for k in kept], factors, X[self.support_])
        return self

    def _additive_part(
        self,
        X: Any,
        labels: NDArray[np.intp],
        costs: Values,
        placed: list[tuple[Columns, Kernel | Joint]],
    ) -> _AdditivePart:
        additive = {k: (c, f) for k, (c, f) in enumerate(placed) if not isinstance(f, Joint)}
        columns = np.unique(np.concatenate([group for group, _ in additive.values()]))
        names = self._names
        if len(columns) < X.shape[1]:
            check_values(X, names=names, columns=columns)
            X, names = X[:, columns], columns if names is None else names[columns]
        encoder = fit_encoder(X, labels, costs, names)
        functions = {id(function): function for _, function in additive.values()}
        numbers = {key: number for number, key in enumerate(functions)}
        kernels = TableKernels(
            solver_codes(encoder, X, names),
            np.array([knot_gram(function) for function in functions.values()]),
            np.array([numbers[id(function)] for _, function in additive.values()]),
            [np.searchsorted(columns, group) for group, _ in additive.values()],
            costs,
            int(check_random_state(self.random_state).randint(2**31 - 1)),
        )
        return _AdditivePart(np.array(list(additive)), columns, encoder, kernels)

    def decision_function(self, X: Any) -> Values:
        """Margins: (rows,) for two classes, positive for the second; else (rows, classes)."""
        X = self._rows(X)
        margins = self.intercept_ if self._tables is None else self._tables.margins(X, self._names)
        if self._joint is not None:
            margins = margins + self._joint.margins(X, self.dual_coef_, self._names)
        return squeeze(margins)

    def float_model(self) -> FloatModel:
        """What `quantize` rounds: a curve for each kept column, with the weights folded in."""
        check_is_fitted(self)
        if self._joint is not None or self._tables is None:
            kept = zip(self.kernels_, self.kernel_weights_, strict=True)
            kinds = {type(k).__name__ for (_, k), weight in kept if weight and isinstance(k, Joint)}
            names = " and ".join(sorted(kinds)).replace("Polynomial", "polynomial")
            raise InputError(
                f"{names} kernels are not additive, so they have no tables: quantize"
                " mkl.refit_additive(X, y), an additive model on the groups that they selected"
            )
        return self._tables

    def refit_additive(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A new model with the intersection kernel on each kept group. It takes the same rows."""
        check_is_fitted(self)
        kept = zip(self.kernels_, self.kernel_weights_, strict=True)
        groups = {label: self.groups_[label] for (label, _), weight in kept if weight}
        self._rows(X)  # the groups only mean something for the same columns
        refit = clone(self).set_params(groups=groups, kernels="intersection")
        return refit.fit(X, y, sample_weight)


def _auto_costs(
    signs: Values, weights: Values, sample_weight: ArrayLike | None
) -> tuple[float, float]:
    """C for the kernel weights, and the factor on it for the SVM that is then trained on them.

    As in the lasso, a kernel on noise gains weight once |alpha| passes the true margin's norm. So C
    makes the largest |alpha| that an output can have the same on any data. The factor is lower for
    a rare class, whose few rows would be overfitted.
    """
    repeats = np.ones_like(weights) * (1 if sample_weight is None else np.asarray(sample_weight))
    sides = np.array([signs > 0, signs < 0])
    totals, rows = sides @ weights, sides @ repeats
    cost = AUTO_C / np.sqrt(np.mean(totals.min(axis=0) * (totals / rows).sum(axis=0)))
    return float(cost), min(float(rows.min(axis=0).mean()) / 10, MOST_RELAXATION)


def _all_terms(joint: dict[int, JointTerm], additive: _AdditivePart | None) -> list[Term]:
    terms: dict[int, Term] = dict(joint)
    if additive is not None:
        tables = additive.kernels
        for k, place in enumerate(additive.places):
            gram = tables.grams[tables.functions[k]] * tables.varies[k]  # a constant is exactly 0
            terms[place] = AdditiveTerm(tables.codes, tables.groups[k], gram)
    return [terms[k] for k in range(len(terms))]
