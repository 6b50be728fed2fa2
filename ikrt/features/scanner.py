"""What a detector adds to a crop classifier: the object's box, and gates for early rejection."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.features.descriptor import Descriptor
from ikrt.runtime.frames import image_code

ENTRY = np.dtype([("feature", "<u2"), ("bins", "i1", 16)])
_HEADER = struct.Struct("<HHB")
_GATE_HEADER = struct.Struct("<Hi")


@dataclass(frozen=True, eq=False)
class Gate:
    """A small const16 model on some of the descriptor's features."""

    entries: NDArray[Any]  # of ENTRY
    threshold: int

    def sums(self, codes: NDArray[np.uint8]) -> NDArray[np.int64]:
        """A window goes on only if this is above the threshold."""
        bins = codes[:, self.entries["feature"]] >> 4
        return self.entries["bins"][np.arange(len(self.entries)), bins].sum(axis=1, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Scanner:
    object_size: tuple[int, int]  # width and height, centred in the window
    gates: tuple[Gate, ...] = ()

    def workspace_bytes(self, descriptor: Descriptor, frame_width: int = 320) -> int:
        """Enough to scan a level of this width in one pass. Wider ones are scanned in strips."""
        return image_code.detect_workspace_bytes(
            descriptor.to_bytes(), self.to_bytes(), frame_width, 0
        )

    def to_bytes(self) -> bytes:
        return _HEADER.pack(*self.object_size, len(self.gates)) + b"".join(
            _GATE_HEADER.pack(len(gate.entries), gate.threshold) + gate.entries.tobytes()
            for gate in self.gates
        )

    @classmethod
    def from_bytes(cls, section: bytes) -> "Scanner":
        """Read a section that the board's loader has accepted."""
        width, height, n_gates = _HEADER.unpack_from(section)
        gates, start = [], _HEADER.size
        for _ in range(n_gates):
            count, threshold = _GATE_HEADER.unpack_from(section, start)
            entries = np.frombuffer(section, ENTRY, count, start + _GATE_HEADER.size)
            gates.append(Gate(entries, threshold))
            start += _GATE_HEADER.size + entries.nbytes
        return cls((width, height), tuple(gates))
