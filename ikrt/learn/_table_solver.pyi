import numpy as np
from numpy.typing import NDArray

def sum_curves(
    codes: NDArray[np.uint8],
    rows: NDArray[np.int32],
    tables: NDArray[np.float32],
    out: NDArray[np.float64],
) -> None: ...
def spread_over_knots(
    codes: NDArray[np.uint8],
    rows: NDArray[np.intp],
    amounts: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None: ...
def descend(
    codes: NDArray[np.uint8],
    signs: NDArray[np.float64],
    bounds: NDArray[np.float64],
    ridge: NDArray[np.float64],
    weights: NDArray[np.float32],
    sections: NDArray[np.float32],
    diagonal: NDArray[np.float32],
    to_centre: NDArray[np.float64],
    curvature: NDArray[np.float64],
    order: NDArray[np.int32],
    alpha: NDArray[np.float64],
    tables: NDArray[np.float32],
    bias: float,
    penalty: float,
    tol: float,
    max_epochs: float,
    seed: int,
) -> tuple[float, float, bool]: ...
