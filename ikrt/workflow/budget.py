"""What a model may cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """Limits on the blob's size, and on the instructions for one sample on a target."""

    max_model_bytes: int | None = None
    max_instructions: int | None = None
    target: str = "cortex-m4"
