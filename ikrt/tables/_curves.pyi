import numpy as np
from numpy.typing import NDArray

OUTPUT_LANES: int

class Maps:
    def __init__(
        self,
        columns: NDArray[np.int32],
        kinds: NDArray[np.uint8],
        knots: NDArray[np.float32],
        scales: NDArray[np.float32],
        lowest: float,
    ) -> None: ...

def encode(X: np.ndarray, maps: Maps, out: np.ndarray) -> bool: ...
def add_curves(
    X: np.ndarray,
    maps: Maps,
    curves: NDArray[np.float64],
    interpolate: bool,
    out: NDArray[np.float64],
) -> bool: ...
def add_many_curves(
    X: np.ndarray, maps: Maps, curves: NDArray[np.float32], out: NDArray[np.float64]
) -> bool: ...
