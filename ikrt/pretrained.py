"""The detector that comes with ikrt. docs/detector.md says how it was trained."""

from pathlib import Path

from ikrt.tables.model import Model, load


def load_pedestrian() -> Model:
    """A detector of upright people, with a 64x128 window, trained on the INRIA Person set."""
    return load(Path(__file__).with_name("pedestrian.ikrt"))
