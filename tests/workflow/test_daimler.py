"""The Daimler benchmark's first run: trained on sets 1 and 2, and judged on set 3.

The test sets are left to the benchmarks, so that no change is tuned on them by way of this file.
"""

import pytest

import ikrt
from ikrt.datasets.load import load


@pytest.fixture(scope="module")
def sets(data_dir):
    root = data_dir / "DC-ped-dataset_base"
    return load([root / "1", root / "2"]), load(root / "3")


def test_the_default_model_fits_a_small_board(sets):
    training, unseen = sets
    report = ikrt.simulate(ikrt.train(training), unseen, flash="64K", ram="16K")
    assert report.passed and report.accuracy > 0.97
    assert abs(report.accuracy - report.float_accuracy) < 0.002


def test_tables_of_under_700_instructions(sets):
    training, unseen = sets
    report = ikrt.simulate(ikrt.train(training, max_model_bytes=4608), unseen)
    assert report.passed and report.accuracy > 0.96
    assert report.model_bytes <= 4608 and report.classifier_instructions <= 700
