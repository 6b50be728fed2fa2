"""Other classifiers of two classes on the emulated Cortex-M4, built and counted as ikrt's are.

Each function trains on uint8 features and returns a Peer. A peer that computes in floating point
is handed floats, so converting them costs it nothing.
"""

import sys
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import m2cgen
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from ikrt.firmware_sim.board import Board
from ikrt.firmware_sim.emulator import Emulator
from ikrt.firmware_sim.targets import TARGETS
from ikrt.firmware_sim.toolchain import link

with np.errstate():  # importing emlearn makes NumPy raise on every underflow, for the whole process
    import emlearn

HARNESS = b"""
#include <stdint.h>
int32_t decide(const void *x);
__attribute__((section(".harness"))) void entry(const void *x, int32_t *out) { *out = decide(x); }
"""

# As CMSIS-DSP's arm_dot_prod_q7: two word loads, four extensions and two SMLADs for four features.
# The count is a constant and the loop is unrolled, which CMSIS-DSP's general routine can't have.
INT8_LINEAR = """
#include <arm_acle.h>
#include <stdint.h>
static const uint32_t weights[] = {%(weights)s};
#define WORDS (sizeof weights / 4)
#define ODD(op, word) ({ int32_t r; __asm__(op " %%0, %%1, ror #8" : "=r"(r) : "r"(word)); r; })

static inline __attribute__((always_inline)) int32_t four(uint32_t x, uint32_t w, int32_t sum)
{
    sum = __smlad(__uxtb16(x), __sxtb16(w), sum);
    return __smlad(ODD("uxtb16", x), ODD("sxtb16", w), sum);
}

int32_t decide(const void *features)
{
    const uint32_t *x = features, *w = weights;
    int32_t sum = %(bias)d;
    __asm__("" : "+r"(w)); /* keeps the weights as data */
    _Pragma("nounroll") for (uint32_t left = WORDS / 8; left; left--, x += 8, w += 8) {
        _Pragma("unroll") for (int i = 0; i < 8; i++) sum = four(x[i], w[i], sum);
    }
    _Pragma("unroll") for (int i = 0; i < (int)(WORDS %% 8); i++) sum = four(x[i], w[i], sum);
    return sum > 0;
}
"""

# emlearn's headers include a C library's, of which a network's prediction calls only expf.
LIBC_HEADERS = {
    "math.h": b'#define INFINITY __builtin_inff()\n#define NAN __builtin_nanf("")\n'
    b"float expf(float), logf(float), fabsf(float);\n"
    b"#define tanhf(x) (1.0F - 2.0F / (expf(2.0F * (x)) + 1.0F))\n",
    "stdio.h": b"#pragma once\ntypedef struct file FILE;\nextern FILE *stderr;\n"
    b"int fprintf(FILE *, const char *, ...);\n",
    "stdlib.h": b"void abort(void);\n",
}


@dataclass(frozen=True)
class Result:
    name: str
    accuracy: float  # of the emulated board's answers
    instructions: int  # at worst
    flash_bytes: int


@dataclass(frozen=True)
class Peer:
    name: str
    classes: np.ndarray
    source: str  # defines `decide`, which returns the index of a class
    input_type: str = "uint8"
    headers: dict[str, bytes] = field(default_factory=dict)

    def run(self, X, y) -> Result:
        board = Board(TARGETS["cortex-m4"], flags=("-I.",))
        files = {"peer.c": self.source.encode(), "harness.c": HARNESS, **self.headers}
        image = link(board, files)
        inputs = np.pad(X, ((0, 0), (0, -X.shape[1] % 4))).astype(self.input_type)
        run = Emulator(image, inputs[0].nbytes, 4).run("entry", inputs, 10**9)
        accuracy = np.mean(self.classes[run.words[:, 0]] == y)
        return Result(self.name, float(accuracy), int(run.instructions.max()), image.flash_bytes)


def linear_svm(X, y) -> LinearSVC:
    """A linear SVM on raw features, with C chosen by cross-validation over contiguous halves."""
    search = GridSearchCV(LinearSVC(dual=False), {"C": [0.01, 0.1, 1]}, cv=2)
    svm = search.fit(_centred(X), y).best_estimator_
    svm.coef_, svm.intercept_ = _uncentred(svm.coef_.T, svm.intercept_, X)
    svm.coef_ = svm.coef_.T
    return svm


def int8_linear_svm(svm, X) -> Peer:
    """A fitted linear model with int8 weights. The bias takes up the mean rounding error on X."""
    scale = 127 / np.abs(svm.coef_).max()
    weights = np.rint(svm.coef_[0] * scale).astype(np.int8)
    bias = svm.intercept_[0] * scale + X.mean(axis=0) @ (svm.coef_[0] * scale - weights)
    words = np.pad(weights, (0, -len(weights) % 4)).view("<u4")
    fields = {"weights": ", ".join(map(hex, words)), "bias": round(bias)}
    return Peer("int8 linear SVM", svm.classes_, INT8_LINEAR % fields)


def m2cgen_linear_svm(svm) -> Peer:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 10 * svm.coef_.size)  # it nests one call for each feature
    try:
        source = m2cgen.export_to_c(svm)
    finally:
        sys.setrecursionlimit(limit)
    source += "\nint decide(const void *x) { return score((double *)x) > 0; }"
    return Peer("m2cgen linear SVM", svm.classes_, source, "float64")


def emlearn_forest(X, y, trees=50, depth=10) -> Peer:
    classes, y = np.unique(y, return_inverse=True)
    forest = RandomForestClassifier(trees, max_depth=depth, random_state=0).fit(X, y)
    with TemporaryDirectory() as folder, chdir(folder):  # emlearn builds in ./tmp
        source = emlearn.convert(forest, method="inline", dtype="uint8_t").save(name="peer")
    return Peer("emlearn forest", classes, source + _calling_emlearn(X))


def emlearn_mlp(X, y, units=16) -> Peer:
    classes, y = np.unique(y, return_inverse=True)
    mlp = MLPClassifier((units,), early_stopping=True, random_state=0).fit(_centred(X), y)
    mlp.coefs_[0], mlp.intercepts_[0] = _uncentred(mlp.coefs_[0], mlp.intercepts_[0], X)
    with TemporaryDirectory() as folder, chdir(folder):  # emlearn builds in ./tmp
        source = emlearn.convert(mlp, method="loadable").save(name="peer")
    headers = {path.name: path.read_bytes() for path in Path(emlearn.includedir).glob("*.h")}
    source += _calling_emlearn(X)
    return Peer("emlearn MLP", classes, source, "float32", headers | LIBC_HEADERS)


PEERS = {
    "int8-linear": lambda X, y: int8_linear_svm(linear_svm(X, y), X),
    "m2cgen": lambda X, y: m2cgen_linear_svm(linear_svm(X, y)),
    "forest": emlearn_forest,
    "mlp": emlearn_mlp,
}


def _calling_emlearn(X) -> str:
    return f"\nint32_t decide(const void *x) {{ return peer_predict(x, {X.shape[1]}); }}"


def _centred(X):
    return (X - X.mean(axis=0)) / 128


def _uncentred(weights, bias, X):
    """The same affine layer, for raw features."""
    return weights / 128, bias - X.mean(axis=0) @ weights / 128
