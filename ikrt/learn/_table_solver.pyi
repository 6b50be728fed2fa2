import numpy as np
from numpy.typing import NDArray

ROWS_IN_A_BATCH: int

class Reader:
    def __init__(
        self,
        values: NDArray[np.uint8],
        mapped: NDArray[np.int32] | None = None,
        table: NDArray[np.uint8] | None = None,
        scratch: NDArray[np.uint8] | None = None,
    ) -> None: ...

def sum_curves(
    codes: Reader,
    rows: NDArray[np.int32],
    tables: NDArray[np.float32],
    out: NDArray[np.float64],
) -> None: ...
def spread_over_knots(
    codes: Reader,
    rows: NDArray[np.int32],
    amounts: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None: ...
def descend(
    codes: Reader,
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
