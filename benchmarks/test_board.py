"""Instructions on the emulated cores, and the speed of the simulator itself."""

import numpy as np
import pytest

import ikrt
from benchmarks import board_peers
from ikrt.datasets.load import load
from ikrt.firmware_sim.measure import count_instructions
from ikrt.firmware_sim.targets import TARGETS
from ikrt.parallel import workers
from ikrt.tables.encoder import Kind
from tests.firmware_sim import models
from tests.runtime.oracle import LAYOUTS

FEATURES = 1360


def once(benchmark, group, who, function, *arguments):
    benchmark.group, benchmark.extra_info["who"] = group, who
    return benchmark.pedantic(function, arguments, rounds=1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("target", TARGETS)
def test_tables(benchmark, target, layout):
    model, X = models.rows(layout, "uint8", FEATURES, kinds=[Kind.IDENTITY])
    group = f"tables alone, {FEATURES} features on {target}"
    cost = once(benchmark, group, f"ikrt {layout}", count_instructions, model, X, target)
    benchmark.extra_info["instructions"] = cost.classifier_instructions
    benchmark.extra_info["per_feature"] = round(cost.classifier_instructions / FEATURES, 2)
    benchmark.extra_info["bytes"] = cost.flash_bytes


def test_int8_linear_svm(benchmark):
    X = np.random.default_rng(0).integers(0, 256, (100, FEATURES), np.uint8)
    y = np.arange(len(X)) % 2
    peer = board_peers.int8_linear_svm(board_peers.linear_svm(X, y), X)
    group = f"tables alone, {FEATURES} features on cortex-m4"
    result = once(benchmark, group, peer.name, peer.run, X, y)
    benchmark.extra_info.update(instructions=result.instructions, bytes=result.flash_bytes)
    benchmark.extra_info["per_feature"] = round(result.instructions / FEATURES, 2)


@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.name.lower())
@pytest.mark.parametrize("input_type", ["float32", "int32"])
@pytest.mark.parametrize("target", TARGETS)
def test_encoder(benchmark, target, input_type, kind):
    """The whole decision, less the tables."""
    model, X = models.rows("const16", input_type, 100, kinds=[kind])
    group = f"encoder alone, 100 {input_type} columns on {target}"
    cost = once(benchmark, group, f"ikrt {kind.name.lower()}", count_instructions, model, X, target)
    benchmark.extra_info["instructions"] = cost.instructions - cost.classifier_instructions
    benchmark.extra_info["per_feature"] = benchmark.extra_info["instructions"] / 100


@pytest.fixture(scope="module")
def daimler(data_dir):
    """A model within 6 KB, and the training and test sets."""
    root = data_dir / "DC-ped-dataset_base"
    training, test = (load([root / name for name in names]) for names in ("12", ("T1", "T2")))
    return ikrt.train(training, max_model_bytes=6144), training, test


def test_daimler_tables(benchmark, daimler):
    model, _, test = daimler
    group = "classifier alone, Daimler on cortex-m4"
    with workers(1):
        report = once(benchmark, group, "ikrt", ikrt.simulate, model, test)
    assert report.mismatches == 0
    # Tables and the code that sums them: no peer's flash includes the descriptor either.
    image = report.tally.firmware.image
    code = [image.symbol(name).size for name in ("model_score_codes", f"ikrt_sum_{model.layout}")]
    benchmark.extra_info.update(
        instructions=report.classifier_instructions,
        accuracy=report.accuracy,
        bytes=model.fixed.tables.nbytes + sum(code),
    )


@pytest.mark.parametrize("name", board_peers.PEERS)
def test_daimler_peers(benchmark, daimler, name):
    """On the features that ikrt selected."""
    model, training, test = daimler
    X, unseen = (model.fixed.descriptor.transform(crops.read()) for crops in (training, test))
    peer = board_peers.PEERS[name](X, training.y)
    group = "classifier alone, Daimler on cortex-m4"
    result = once(benchmark, group, peer.name, peer.run, unseen, test.y)
    benchmark.extra_info.update(
        instructions=result.instructions, accuracy=result.accuracy, bytes=result.flash_bytes
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_replay_of_crops(benchmark, daimler, threads):
    model, _, test = daimler
    with workers(threads):
        who = f"ikrt, {threads} thread{'s' * (threads > 1)}"
        report = once(benchmark, "simulate, 19,600 Daimler crops", who, ikrt.simulate, model, test)
    benchmark.extra_info["emulated_instructions"] = report.samples * report.mean_instructions


@pytest.mark.parametrize("rows", [1, 100, 100_000])
def test_replay_of_rows(benchmark, rows):
    model, X = models.rows("linear16", features=100)
    X = np.resize(X, (rows, 100))
    with workers(1):
        ikrt.simulate(model, X[:1])  # the runtime's objects are compiled once
        assert once(benchmark, f"simulate, {rows} x 100", "ikrt", ikrt.simulate, model, X).passed
