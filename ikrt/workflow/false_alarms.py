"""Setting a two-class model's threshold for a stated rate of false alarms."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.metrics.classification import false_alarms_allowed, threshold_for_false_alarms
from ikrt.tables.model import Model

_QUIET = re.compile(
    r"0|-1|false|(no|not|non)([ _-].*)?|none|neg(ative)?s?|background|ok|normal|good|healthy", re.I
)


def quiet_class(classes: NDArray[Any], counts: NDArray[np.intp]) -> int:
    """The class that should raise no alarm: the one named like 0, neg or ok, else the commoner."""
    named = [k for k, name in enumerate(classes.tolist()) if _QUIET.fullmatch(str(name))]
    return named[0] if len(named) == 1 else int(counts.argmax())


def limit_false_alarms(
    model: Model, quiet_samples: NDArray[Any], quiet: int, rate: float
) -> tuple[Model, dict[str, Any]]:
    """The most sensitive model that flags at most `rate` of these samples, and what was done."""
    name = str(model.classes[quiet])
    if not len(quiet_samples):
        raise InputError(f"no sample of {name!r} could be held out to set the threshold on")
    scores = model.scores(model.encode(quiet_samples)).astype(np.float64)
    if quiet == 0:
        threshold = threshold_for_false_alarms(scores, rate)
    else:  # alarms are the scores at or below the threshold
        threshold = -threshold_for_false_alarms(-scores, rate) - 1
    margin = threshold / model.fixed.scale
    return model.with_threshold(margin), {
        "rate": rate,
        "quiet_class": name,
        "threshold": margin,
        "samples": len(scores),
        "enough_samples": false_alarms_allowed(rate, len(scores)) > 0,
    }
