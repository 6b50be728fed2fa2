import numpy as np
from numpy.typing import NDArray

def pool_orientation(
    padded: NDArray[np.float32],
    border: int,
    offsets: NDArray[np.intp],
    weights: NDArray[np.float32],
    straight: int,
    diagonal: int,
    blend: float,
    threshold: float,
    row_edges: NDArray[np.intp],
    column_edges: NDArray[np.intp],
    out: NDArray[np.float32],
) -> None: ...
def pool_windows(
    cells: NDArray[np.float32],
    blocks: NDArray[np.intp],
    targets: NDArray[np.intp],
    level_weights: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None: ...
