import numpy as np
from numpy.typing import NDArray

OUTPUTS_IN_A_GROUP: int
VECTOR_BYTES: int

class Maps:
    def __init__(
        self,
        columns: NDArray[np.int32],
        kinds: NDArray[np.uint8],
        lines: NDArray[np.float32],
        knots: NDArray[np.uint32],
        non_negative: bool,
    ) -> None: ...

def encode(X: np.ndarray, maps: Maps, out: np.ndarray) -> bool: ...
def add_any_curves(
    X: np.ndarray,
    maps: Maps,
    curves: NDArray[np.float64],
    interpolate: bool,
    out: NDArray[np.float64],
) -> bool: ...
def add_short_curves(
    X: np.ndarray, maps: Maps, lines: NDArray[np.float32], out: NDArray[np.float64]
) -> bool: ...
def add_many_outputs(
    X: np.ndarray, maps: Maps, lines: NDArray[np.float32], out: NDArray[np.float64]
) -> bool: ...
