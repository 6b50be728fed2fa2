import numpy as np
import pytest

from ikrt.metrics.bootstrap import bootstrap


def test_interval_of_a_share_is_the_binomial_one():
    hits = np.arange(2000) < 600
    estimate = bootstrap(lambda weights: np.average(hits, weights=weights), len(hits))
    reach = 1.96 * np.sqrt(0.3 * 0.7 / 2000)
    assert estimate.value == 0.3
    assert estimate == pytest.approx((0.3, 0.3 - reach, 0.3 + reach), abs=0.003)
    assert str(estimate).startswith("30.0% (95% interval 2")
