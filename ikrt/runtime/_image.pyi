import numpy as np
from numpy.typing import NDArray

def check_sections(blob: bytes) -> int: ...
def describe_workspace_bytes(descriptor: bytes) -> int: ...
def detect_workspace_bytes(descriptor: bytes, scanner: bytes, width: int, max_hits: int) -> int: ...
def describe(
    descriptor: bytes,
    crops: NDArray[np.uint8],
    workspaces: NDArray[np.uint16],
    codes: NDArray[np.uint8],
) -> None: ...
def level_bytes(width: int) -> int: ...
def resample(
    pixels: NDArray[np.uint8],
    places: NDArray[np.int64],
    width: int,
    scratch: NDArray[np.uint8],
    out: NDArray[np.uint8],
) -> None: ...

class Detector:
    def __init__(self, blob: bytes) -> None: ...
    def workspace_bytes(self, width: int, max_hits: int) -> int: ...
    def grid(self) -> tuple[int, int, int]: ...
    def detect(
        self,
        pixels: NDArray[np.uint8],
        search: dict[str, int],
        workspace: NDArray[np.uint16],
        boxes: NDArray[np.int32],
    ) -> tuple[int, int]: ...
    def scan(
        self,
        pixels: NDArray[np.uint8],
        asked: dict[str, int],
        padded: bool,
        workspace: NDArray[np.uint16],
        heap: NDArray[np.uint16],
    ) -> tuple[int, int, int]: ...
    def suppress(
        self,
        pixels: NDArray[np.uint8],
        windows: NDArray[np.int64],
        heap: NDArray[np.uint16],
        boxes: NDArray[np.int32],
    ) -> int: ...
