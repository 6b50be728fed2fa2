"""The whole chain on real images that need no download: train, export, simulate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from skimage.data import lfw_subset

from ikrt.export import write_c
from ikrt.workflow.describe import Description
from ikrt.workflow.simulate import simulate
from ikrt.workflow.train import train

_FACES = 100  # they come first, followed by as many crops of background
_TRAINING_CROPS = 70  # of each class


@dataclass(frozen=True)
class Demo:
    """The reports of the three steps."""

    model: Description
    export: Any
    simulation: Any

    def to_dict(self) -> dict[str, Any]:
        return self.simulation.to_dict() | {"model": self.model.to_dict()}

    def summary(self) -> str:
        steps = {
            "1. Train a face classifier on scikit-image's lfw_subset": self.model,
            "2. Export it as C": self.export,
            "3. Run that C on an emulated Cortex-M4, on held-out crops": self.simulation,
        }
        return "\n\n".join(f"{title}\n{report.summary()}" for title, report in steps.items())


def run_demo(directory: Path) -> Demo:
    """Leave the model and its C in a folder."""
    crops = np.rint(lfw_subset() * 255).astype(np.uint8)
    position = np.arange(len(crops))
    labels = np.where(position < _FACES, "face", "background")
    training = position % _FACES < _TRAINING_CROPS

    model = train((crops[training], labels[training]))
    model.save(directory / "face.ikrt")
    export = write_c(model, directory, name="face")
    simulation = simulate(model, (crops[~training], labels[~training]), target="cortex-m4")
    return Demo(Description(model), export, simulation)
