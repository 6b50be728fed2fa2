from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

PANEL_ROWS: int

class Pairing(IntEnum):
    INTERSECTION = 0
    CHI2 = 1
    JENSEN_SHANNON = 2

def kernel_matrix(
    kind: Pairing, X: NDArray[np.float64], panels: NDArray[np.float64], out: NDArray[np.float64]
) -> None: ...
def make_guides(values: NDArray[np.float64], guides: NDArray[np.uint16]) -> None: ...
def add_sorted(
    X: NDArray[np.floating],
    values: NDArray[np.float64],
    heights: NDArray[np.float64],
    guides: NDArray[np.uint16],
    first_slope: float,
    out: NDArray[np.float64],
) -> None: ...
