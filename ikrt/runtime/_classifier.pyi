from typing import Any

import numpy as np
from numpy.typing import NDArray

VECTOR_BYTES: int

class Kernels:
    def __init__(
        self,
        layout: int,
        segment_bits: int,
        tables: NDArray[np.uint8],
        strip_tables: NDArray[np.uint8],
        pairs: NDArray[np.uint32],
        bias: NDArray[np.int32],
        n_inputs: int,
        columns: NDArray[np.int32],
        own_columns: NDArray[np.int32],
        kinds: NDArray[np.uint8],
        lines: NDArray[np.float32],
        knots: NDArray[np.uint32],
        non_negative: bool,
    ) -> None: ...
    def score_codes(self, codes: NDArray[Any], out: NDArray[np.int32]) -> bool: ...
    def score_rows(self, rows: NDArray[Any], out: NDArray[np.int32]) -> bool: ...
    def encode(self, rows: NDArray[Any], out: NDArray[Any]) -> bool: ...
