"""The columns of a table as a pool of features."""

from dataclasses import replace

import numpy as np

from ikrt.learn.encoding import fit_encoder
from ikrt.learn.selection import Prices
from ikrt.tables import blob
from ikrt.tables.encoder import Encoder, Kind
from ikrt.tables.fixed_model import Layout
from ikrt.tables.float_model import FloatModel
from ikrt.tables.model import Model
from ikrt.tables.quantize import quantize_float
from ikrt.workflow.budget import Budget
from ikrt.workflow.fit_pool import Indices, Pool, Values
from ikrt.workflow.fit_samples import Samples

_INSTRUCTIONS = {Kind.IDENTITY: 19, Kind.AFFINE: 28, Kind.KNOTS: 65, Kind.STEP: 22}
_ROUNDING_ROWS = 20_000


class TablePool(Pool):
    """With `straight`, columns that would get knots are encoded affinely, which costs far less."""

    layouts = ("const16", "linear16", "wide")
    may_hold_noise = True

    def __init__(
        self,
        samples: Samples,
        budget: Budget,
        kernel: str,
        names: tuple[str, ...] | None,
        straight: bool,
    ) -> None:
        encoder = fit_encoder(samples.X, samples.labels, names=names)
        self.encoder = _without_knots(encoder) if straight else encoder
        self.variant = straight
        self._names, self._some = names, samples.at_most(_ROUNDING_ROWS)
        codes = self.encoder.training_codes(samples.X, names)
        super().__init__(samples, samples.problem(codes, len(samples), kernel), budget)

    def model_bytes(self, columns: Indices, layout: Layout) -> int:
        closed = np.zeros((len(columns), 2), bool)
        encoder = blob.encoder_bytes(self.encoder.kinds[columns], closed, columns, len(self))
        return blob.size(layout, len(columns), len(self.problem.signs), encoder_bytes=encoder)

    def rounded(self, columns: Indices, curves: Values, bias: Values, layout: Layout) -> Model:
        model = FloatModel.of_all_columns(self.encoder.take(columns), curves, bias)
        return quantize_float(
            replace(model, n_inputs=len(self), columns=columns.astype(np.int32)),
            self._some.X,
            layout=layout,
            classes=self.samples.classes,
            feature_names=self._names,
        )

    def byte_prices(self) -> Prices:
        closed, first = np.zeros((1, 2), bool), np.array([0])
        sizes = [blob.encoder_bytes(np.array([k], np.uint8), closed, first, 2) for k in Kind]
        return Prices(np.array(sizes, float)[self.encoder.kinds])

    def instruction_prices(self) -> Prices:
        return Prices(np.array([_INSTRUCTIONS[kind] for kind in Kind], float)[self.encoder.kinds])


def has_knots(encoder: Encoder) -> bool:
    return bool((encoder.kinds == Kind.KNOTS).any())


def _without_knots(encoder: Encoder) -> Encoder:
    """Straight from the second knot to the last but one, which leaves outliers beyond the ends.

    Knots are quantiles in which every class counts equally, so a rare class stays in range.
    """
    bent = encoder.kinds == Kind.KNOTS
    straight = Encoder.affine(encoder.knots[:, 1], encoder.knots[:, -2])
    return Encoder(
        np.where(bent, straight.kinds, encoder.kinds),
        np.where(bent[:, None], straight.knots, encoder.knots),
    )
