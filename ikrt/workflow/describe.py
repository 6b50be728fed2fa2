"""What a model is and how it was trained, for `ikrt train` and `ikrt inspect`."""

from dataclasses import dataclass
from typing import Any

from ikrt.datasets.labels import listed
from ikrt.tables.model import Model
from ikrt.workflow.class_report import summarize


@dataclass(frozen=True)
class Description:
    """A model's shape, size and provenance."""

    model: Model

    def to_dict(self) -> dict[str, Any]:
        model, fixed = self.model, self.model.fixed
        descriptor = fixed.descriptor
        return {
            "kind": "detector" if fixed.scanner is not None else "classifier",
            "classes": model.classes.tolist(),
            "inputs": fixed.n_inputs,
            "feature_names": model.feature_names,
            "window": None if descriptor is None else [descriptor.width, descriptor.height],
            "features": len(fixed.columns),
            "layout": model.layout,
            "model_bytes": model.model_bytes,
            "threshold": fixed.threshold / fixed.scale,
            "provenance": model.provenance,
        }

    def summary(self) -> str:
        facts, provenance = self.to_dict(), self.model.provenance
        takes = f"rows of {facts['inputs']:,} columns"
        if facts["window"]:
            takes = "{}x{} grey pixels".format(*facts["window"])
        lines = [
            f"{facts['kind']} of {takes}; classes {listed(facts['classes'])}",
            f"{facts['features']:,} features in {facts['layout']} tables,"
            f" {facts['model_bytes']:,} bytes",
        ]
        if facts["feature_names"]:
            used = [facts["feature_names"][column] for column in self.model.fixed.columns]
            lines.append(f"reads {listed(used, 12)}")
        if facts["threshold"]:
            lines.append(f"threshold {facts['threshold']:.4g}")
        for key, value in provenance.items():
            try:
                lines += _NOTES[key](value)
            except (KeyError, TypeError):  # users may store anything, under our names too
                lines += _plain(key, value)
        return "\n".join(lines)


def _plain(key: str, value: Any) -> list[str]:
    if isinstance(value, dict):
        simple = {name: part for name, part in value.items() if isinstance(part, str | int | float)}
        value = ", ".join(
            _plain(name, part)[0].replace(":", "", 1) for name, part in simple.items()
        )
    text = f"{value:.4g}" if isinstance(value, float) else value
    return [f"{key.replace('_', ' ')}: {text}"]


def _data(data: Any) -> list[str]:
    lines = [f"data: {data['samples']:,} samples"]
    if data.get("label"):
        lines[0] += f", labelled by {data['label']!r}"
    if data.get("left_out"):
        lines.append(f"left out, as they name, number or date the rows: {listed(data['left_out'])}")
    return lines


def _validation(report: Any) -> list[str]:
    lines = [f"validation on {report['split']}: {summarize(report)}"]
    return [*lines, "then trained again on all samples"] if report["refit"] else lines


def _false_alarms(note: Any) -> list[str]:
    line = (
        f"threshold set to flag at most {note['rate']:g} of the {note['samples']:,}"
        f" validation samples of {note['quiet_class']!r}"
    )
    return [line if note["enough_samples"] else f"{line}: too few to show so low a rate"]


def _detector(report: Any) -> list[str]:
    return [
        f"threshold set for {report['false_alarms_per_frame']:g} false boxes a frame,"
        f" on {report['validation_frames']:,} held-out frames",
        f"it then found {report['validation_recall']:.2%} of"
        f" {report['validation_positives']:,} held-out objects",
    ]


def _cost_curve(rows: Any) -> list[str]:
    lines = ["  features  layout        bytes  instructions  accuracy"]
    for row in rows:
        instructions = "-" if row["instructions"] is None else f"{row['instructions']:,}"
        lines.append(
            f"  {row['features']:>8,}  {row['layout']:<8}  {row['model_bytes']:>9,}"
            f"  {instructions:>12}  {row['accuracy']:>8.2%}"
        )
    return ["accuracy against cost, on the validation samples:", *lines]


def _quantization(loss: Any) -> list[str]:
    return [f"rounding changed {loss['flip_rate']:.2%} of {loss['rows']:,} decisions"]


_NOTES = {
    "data": _data,
    "validation": _validation,
    "false_alarms": _false_alarms,
    "detector": _detector,
    "cost_curve": _cost_curve,
    "quantization": _quantization,
}
