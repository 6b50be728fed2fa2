"""What a model may cost."""

from dataclasses import dataclass
from numbers import Integral

from ikrt.errors import InputError
from ikrt.firmware_sim.board import board_of


@dataclass(frozen=True)
class Budget:
    """Limits on the blob's size, and on the instructions for one sample on a target."""

    max_model_bytes: int | None = None
    max_instructions: int | None = None
    target: str = "cortex-m4"

    def __post_init__(self) -> None:
        for name in ("max_model_bytes", "max_instructions"):
            limit = getattr(self, name)
            if limit is not None and not (isinstance(limit, Integral) and int(limit) > 0):
                raise InputError(f"{name} must be a whole number above 0, not {limit!r}")
        board_of(self.target)

    @property
    def is_set(self) -> bool:
        return self.max_model_bytes is not None or self.max_instructions is not None
