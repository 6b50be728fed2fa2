import subprocess
import sys

import numpy as np
import pytest
from matplotlib.text import Text

from ikrt.errors import InputError
from ikrt.metrics import plots
from ikrt.metrics.classification import roc_curve
from ikrt.metrics.per_window import Det, frame_top
from tests.metrics.test_per_image import BOX, random_frames, rank

AWKWARD = r"_cost $\nosuch{$ <script>"
VALUES = np.linspace(0, 1, 5)[:, None]
ROWS = [
    {"layout": AWKWARD, "model_bytes": 900, "instructions": 50, "accuracy": 0.9},
    {"layout": AWKWARD, "model_bytes": 300, "instructions": 20, "accuracy": 0.8},
]
PLOTS = {
    "roc": lambda: plots.plot_roc({AWKWARD: roc_curve([0, 1], [0, 1])}, AWKWARD),
    "det": lambda: plots.plot_det({AWKWARD: Det.collect([1, 3], [frame_top([0, 2])])}),
    "misses": lambda: plots.plot_miss_rate({AWKWARD: rank(random_frames(0))}),
    "no detections": lambda: plots.plot_miss_rate({AWKWARD: rank([([], [BOX])])}),
    "no misses": lambda: plots.plot_miss_rate({AWKWARD: rank([([[*BOX, 1]], [BOX])])}),
    "precision": lambda: plots.plot_precision_recall({AWKWARD: rank(random_frames(0))}),
    "bins": lambda: plots.plot_bins({"linear": {5: 0.8, 30: 0.9}}, {AWKWARD: 0.9}),
    "cost": lambda: plots.plot_cost_curve(ROWS),
    "curves": lambda: plots.plot_curves(VALUES, VALUES**2, [AWKWARD], VALUES),
    "errors": lambda: plots.plot_errors({"a": [(np.eye(4, dtype=np.uint8), AWKWARD)], "b": []}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", PLOTS)
def test_names_are_drawn_as_they_are(kind, tmp_path):
    figure = PLOTS[kind]()
    plots.save_figure(figure, tmp_path / "plot.SVG")
    assert any(text.get_text().startswith(AWKWARD) for text in figure.findobj(Text))
    assert [path.name for path in tmp_path.iterdir()] == ["plot.SVG"]


def test_cost_is_in_bytes_unless_every_row_has_instructions():
    counted = plots.plot_cost_curve(ROWS).axes[0]
    sized = plots.plot_cost_curve([ROWS[0], {**ROWS[1], "instructions": None}]).axes[0]
    assert counted.lines[0].get_xydata().tolist() == [[20, 0.8], [50, 0.9]]
    assert sized.lines[0].get_xydata().tolist() == [[300, 0.8], [900, 0.9]]


def test_an_unknown_format_leaves_the_file_alone(tmp_path):
    (tmp_path / "data.csv").write_text("kept")
    with pytest.raises(InputError, match="must end in"):
        plots.save_figure(PLOTS["roc"](), tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "kept"


def test_too_many_curves_are_refused():
    with pytest.raises(InputError, match="1 to 64 features"):
        plots.plot_curves(np.zeros((2, 999)), np.zeros((2, 999)), ["x"] * 999)


def test_pyplot_stays_unloaded():
    code = "import sys, ikrt.metrics.plots; sys.exit('matplotlib.pyplot' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
