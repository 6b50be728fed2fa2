"""The report as one HTML page, with its drawings inline and no script."""

from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import TYPE_CHECKING

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Picture

from ikrt import __version__
from ikrt.firmware_sim.image import HARNESS, RAM_START
from ikrt.firmware_sim.toolchain import TEMPLATES
from ikrt.tables.encoder import U_RANGE, Kind
from ikrt.tables.fixed_model import FixedModel
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model

if TYPE_CHECKING:
    from ikrt.firmware_sim.report import Report

Values = NDArray[np.float64]

CURVES = 12
PLOT_HEIGHT = 100  # of the SVG, whose width is U_RANGE
SECTION_CONTENTS = {
    ".text": "code",
    ".rodata": "the model and constants",
    ".data": "initialised variables",
    ".bss": "variables",
    ".boxes": "the caller's list of boxes",
    ".workspace": "the caller's workspace",
}


@dataclass(frozen=True)
class Curve:
    """One feature's part in the score, before and after rounding, as SVG points."""

    title: str
    float_points: str | None
    fixed_points: str
    ticks: list[float]  # the raw values at the left, the middle and the right
    span: float  # in SVM margin units, as is the error
    error: float | None


def render(report: "Report") -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format, percent="{:.2%}".format, short="{:.3g}".format, png=_data_url
    )
    model, image = report.tally.firmware.model, report.tally.firmware.image
    sections = [section for section in image.sections if section.name != HARNESS]
    in_flash = [s for s in image.symbols if image.section(".text").address <= s.address < RAM_START]
    return environment.get_template("report.html").render(
        report=report,
        model=model,
        model_hash=sha256(model.to_bytes()).hexdigest(),
        version=__version__,
        sections=sections,
        contents=SECTION_CONTENTS,
        symbols=sorted(in_flash, key=lambda symbol: -symbol.size),
        curves=curves(model),
    )


def curves(model: Model) -> list[Curve]:
    """The curves that move the score most."""
    tables = model.fixed.tables
    spans = tables.max(axis=2).astype(np.int32) - tables.min(axis=2)
    order = np.argsort(-spans, axis=None, kind="stable")[:CURVES]
    return [_curve(model, *divmod(index, spans.shape[1])) for index in order.tolist()]


def _terms(model: Model, output: int, feature: int) -> tuple[Values, Values, Values | None]:
    """Raw values, and one feature's fixed and float terms there, from a model of it alone."""
    fixed, floats, one = model.fixed, model.float_model, np.array([feature])
    encoder = fixed.encoder.take(one)
    x = encoder.raw_values(U_RANGE).T
    if encoder.kinds[0] == Kind.STEP:
        x[U_RANGE // 2 :] = x[-1]
    x = np.maximum(x, 0) if fixed.non_negative else x
    first, closed = np.zeros(1, np.int32), np.zeros((1, 2), bool)
    table = fixed.tables[output, feature][None, None]
    alone = FixedModel(fixed.layout, table, 0 * first, fixed.scale, 0, 1, first, encoder, closed)
    rounded = Model(alone).decision_function(x)
    if floats is None:
        return x, rounded, None
    curve = floats.curves[output, feature][None, None]
    exact = FloatModel(1, first, floats.encoder.take(one), curve, np.zeros(1), closed)
    values = exact.decision_function(x)
    return x, rounded, values - np.mean(values - rounded)  # rounding moves offsets into the bias


def _curve(model: Model, output: int, feature: int) -> Curve:
    fixed = model.fixed
    x, rounded, exact = _terms(model, output, feature)
    both = rounded if exact is None else np.concatenate([rounded, exact])
    low, span = float(both.min()), float(np.ptp(both))

    def points(values: Values) -> str:
        heights = PLOT_HEIGHT * (1 - (values - low) / (span or 1))
        return " ".join(f"{u},{height:.1f}" for u, height in enumerate(heights))

    column = int(fixed.columns[feature])
    title = f"{'column' if fixed.descriptor is None else 'feature'} {column}"
    title = model.feature_names[column] if model.feature_names else title
    return Curve(
        title + (f" → {model.classes[output]}" if len(fixed.bias) > 1 else ""),
        None if exact is None else points(exact),
        points(rounded),
        x[[0, U_RANGE // 2, -1], 0].tolist(),
        span,
        None if exact is None else float(np.abs(exact - rounded).max()),
    )


def _data_url(pixels: NDArray[np.uint8]) -> str:
    content = BytesIO()
    Picture.fromarray(pixels).save(content, "png")
    return f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"
