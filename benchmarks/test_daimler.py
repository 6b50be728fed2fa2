"""Accuracy against cost on the Daimler benchmark: trained on sets 1 and 2, tested on T1 and T2.

The linear SVMs go through the same augmentation, selection and validation as ikrt's tables.
"""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import ikrt
from benchmarks import board_peers
from ikrt.datasets.load import load
from ikrt.firmware_sim.measure import count_instructions

TARGET = "cortex-m4"
SMALL_BYTES = 4608  # the tables of a model of this size take under 700 instructions


@pytest.fixture(scope="module")
def crops(data_dir):
    @cache
    def read(*names):
        files = load([data_dir / "DC-ped-dataset_base" / name for name in names])
        return replace(files, images=files.read())

    return read


@pytest.fixture(scope="module")
def trained(crops):
    return cache(lambda sets="12", **options: ikrt.train(crops(*sets), **options))


@pytest.fixture(scope="module")
def test_set(crops):
    return crops("T1", "T2")


def once(benchmark, group, who, function, *arguments, **options):
    benchmark.group, benchmark.extra_info["who"] = group, who
    return benchmark.pedantic(function, arguments, options, rounds=1)


def accuracy(predict, samples):
    return float(np.mean(predict(samples.images) == samples.y))


def cost(model, samples):
    return count_instructions(model, samples.images[::20], TARGET)


def as_int8_linear_svm(model, training):
    """The curves of a linear kernel are straight lines."""
    curves, bias = model.float_model.curves, model.float_model.bias
    svm = SimpleNamespace(
        coef_=(curves[:, :, -1] - curves[:, :, 0]) / 256,
        intercept_=bias + curves[:, :, 0].sum(),
        classes_=model.classes,
    )
    return board_peers.int8_linear_svm(svm, model.encode(training.images[::4]))


def describing(model, samples):
    """The instructions from pixels to codes, which any classifier of these features needs."""
    counted = cost(model, samples)
    return counted.instructions - counted.classifier_instructions


@pytest.mark.parametrize("max_model_bytes", [None, 6144])
def test_training(benchmark, trained, test_set, max_model_bytes):
    options = {"max_model_bytes": max_model_bytes} if max_model_bytes else {}
    group = f"train on Daimler, budget {max_model_bytes}"
    model = once(benchmark, group, "ikrt", trained, **options)
    linear = trained(kernel="linear", **options)
    benchmark.extra_info.update(
        accuracy=accuracy(model.predict, test_set),
        float_accuracy=accuracy(model.float_predict, test_set),
        linear_svm_accuracy=accuracy(linear.float_predict, test_set),
        bytes=model.model_bytes,
    )


def test_six_runs(benchmark, crops, trained):
    def accuracies():
        models = [trained(), trained("13"), trained("23")]
        return [accuracy(model.predict, crops(name)) for model in models for name in ("T1", "T2")]

    six = once(benchmark, "train on Daimler, the other two pairs of sets", "ikrt", accuracies)
    benchmark.extra_info.update(accuracy=float(np.mean(six)), deviation=float(np.std(six, ddof=1)))


def test_tables_alone(benchmark, trained, test_set):
    model = trained(max_model_bytes=SMALL_BYTES)
    counted = once(benchmark, "small classifier alone, Daimler", "ikrt", cost, model, test_set)
    benchmark.extra_info.update(
        instructions=counted.classifier_instructions,
        accuracy=accuracy(model.predict, test_set),
        features=len(model.fixed.columns),
    )


def test_linear_svm_alone(benchmark, crops, trained, test_set):
    """The first of a ladder of sizes that is as accurate as the tables, or else the largest."""
    wanted = accuracy(trained(max_model_bytes=SMALL_BYTES).predict, test_set)
    for options in [*({"max_model_bytes": size} for size in (6144, 9216, 18432)), {}]:
        model = trained(kernel="linear", **options)
        peer, codes = as_int8_linear_svm(model, crops("1", "2")), model.encode(test_set.images)
        result = peer.run(codes, test_set.y)
        if result.accuracy >= wanted:
            break
        benchmark.extra_info[f"accuracy at {result.instructions} instr"] = result.accuracy
    once(benchmark, "small classifier alone, Daimler", peer.name, peer.run, codes, test_set.y)
    benchmark.extra_info.update(
        instructions=result.instructions, accuracy=result.accuracy, features=codes.shape[1]
    )


@pytest.mark.parametrize("name", ["forest", "mlp"])
def test_emlearn_alone(benchmark, crops, trained, test_set, name):
    """On the features that ikrt selected."""
    model, training = trained(max_model_bytes=SMALL_BYTES), crops("1", "2")
    peer = board_peers.PEERS[name](model.encode(training.images), training.y)
    codes = model.encode(test_set.images)
    group = "small classifier alone, Daimler"
    result = once(benchmark, group, peer.name, peer.run, codes, test_set.y)
    benchmark.extra_info.update(instructions=result.instructions, accuracy=result.accuracy)


@pytest.mark.parametrize("share", [1, 1 / 2, 1 / 8])
def test_whole_decision(benchmark, trained, test_set, share):
    limit = int(share * cost(trained(), test_set).instructions)
    options = {"max_instructions": limit} if share < 1 else {}
    who = f"ikrt, {share:.0%} of the unbudgeted" if share < 1 else "ikrt, no budget"
    model = once(benchmark, "whole decision from pixels, Daimler", who, trained, **options)
    report = ikrt.simulate(model, test_set, target=TARGET)
    assert report.mismatches == 0 and (share == 1 or report.instructions <= limit)
    benchmark.extra_info.update(
        instructions=report.instructions,
        accuracy=report.accuracy,
        features=len(model.fixed.columns),
        channels="+".join(model.fixed.descriptor.channels),
    )


@pytest.mark.parametrize("name", ["linear", "forest", "mlp"])
def test_whole_decision_of_peers(benchmark, crops, trained, test_set, name):
    """With ikrt's descriptor at an eighth of the unbudgeted instructions, as they have none."""
    limit, training = int(cost(trained(), test_set).instructions / 8), crops("1", "2")
    if name == "linear":
        model = trained(kernel="linear", max_instructions=limit)
        peer = as_int8_linear_svm(model, training)
    else:
        model = trained(max_instructions=limit)
        peer = board_peers.PEERS[name](model.encode(training.images), training.y)
    codes = model.encode(test_set.images)
    group = "whole decision from pixels, Daimler"
    result = once(benchmark, group, peer.name, peer.run, codes, test_set.y)
    benchmark.extra_info.update(
        instructions=describing(model, test_set) + result.instructions, accuracy=result.accuracy
    )
