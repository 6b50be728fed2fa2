import numpy as np
from numpy.typing import NDArray

def count_codes(
    codes: NDArray[np.uint8], first: int, amounts: NDArray[np.float64], out: NDArray[np.float64]
) -> None: ...
def optimise_pairs(
    gram: NDArray[np.float32],
    low: NDArray[np.float64],
    high: NDArray[np.float64],
    coefficients: NDArray[np.float64],
    residuals: NDArray[np.float64],
    tol: float,
    max_steps: int,
) -> None: ...
