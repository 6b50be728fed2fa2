"""What the evaluation of a detector found, as numbers and as text."""

from dataclasses import dataclass, field
from typing import Any

from ikrt.metrics.bootstrap import Estimate
from ikrt.metrics.per_image import Ranking
from ikrt.metrics.per_window import Det
from ikrt.workflow.ground_truth import GroundTruth


@dataclass(frozen=True)
class WindowReport:
    """A detector on positive crops and on every window of object-free frames."""

    det: Det = field(repr=False)
    miss_rates: dict[float, Estimate]  # by false positives per window

    def to_dict(self) -> dict[str, Any]:
        return {
            "protocol": "per window",
            "positives": len(self.det.positives),
            "negative_frames": len(self.det.frame_windows),
            "negative_windows": self.det.windows,
            "miss_rates": [
                {"fppw": fppw, "miss_rate": rate.value, "interval": [rate.low, rate.high]}
                for fppw, rate in self.miss_rates.items()
            ],
        }

    def summary(self) -> str:
        lines = [
            f"positives: {len(self.det.positives):,}; object-free frames:"
            f" {len(self.det.frame_windows):,}; their windows: {self.det.windows:,}"
        ]
        lines += [
            f"miss rate at {fppw:.0e} false positives per window: {rate}"
            for fppw, rate in self.miss_rates.items()
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class FrameReport:
    """A detector on annotated frames."""

    truth: GroundTruth
    ranking: Ranking = field(repr=False)
    ignored: int  # boxes that count neither way
    log_average_miss_rate: Estimate
    average_precision: Estimate

    @property
    def operating_point(self) -> tuple[float, float]:
        """Recall and false positives per image at the model's own threshold."""
        accepted = self.ranking.is_object[self.ranking.boxes[:, 4] > 0]
        found = int(accepted.sum())
        return found / self.ranking.objects, (len(accepted) - found) / self.ranking.frames

    def to_dict(self) -> dict[str, Any]:
        recall, fppi = self.operating_point
        return {
            "protocol": "per image",
            "label": self.truth.label,
            "min_height": self.truth.min_height,
            "pedestrian_rules": self.truth.is_pedestrian,
            "frames": self.ranking.frames,
            "objects": self.ranking.objects,
            "ignored": self.ignored,
            "log_average_miss_rate": self.log_average_miss_rate.value,
            "log_average_miss_rate_interval": list(self.log_average_miss_rate[1:]),
            "average_precision": self.average_precision.value,
            "average_precision_interval": list(self.average_precision[1:]),
            "recall": recall,
            "false_positives_per_image": fppi,
        }

    def summary(self) -> str:
        recall, fppi = self.operating_point
        rules = ", by Caltech's pedestrian rules" if self.truth.is_pedestrian else ""
        return (
            f"{self.truth.label!r}, at least {self.truth.min_height:g} px tall{rules}\n"
            f"frames: {self.ranking.frames:,}; objects: {self.ranking.objects:,};"
            f" ignored boxes: {self.ignored:,}\n"
            f"log-average miss rate: {self.log_average_miss_rate}\n"
            f"average precision at overlap 0.5: {self.average_precision}\n"
            f"at the model's threshold: {recall:.1%} found, {fppi:.3g} false positives per image"
        )
