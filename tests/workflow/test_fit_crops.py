import numpy as np
import pytest
from sklearn.datasets import load_digits

import ikrt
from tests.workflow.shapes import noisy, rings_and_discs


def test_a_mirror_is_used_only_where_it_keeps_the_class():
    arrows = {
        "left": lambda y, x: abs(x + 3 - abs(y)) < 1.5,
        "right": lambda y, x: abs(3 - x - abs(y)) < 1.5,
        "stop": lambda y, x: abs(y) < 1.5,
    }
    model = ikrt.train(noisy(arrows, 40, seed=0))
    assert "mirror" not in model.provenance["augmentation"]
    assert ikrt.evaluate(model, noisy(arrows, 40, seed=1)).accuracy > 0.97
    symmetric = ikrt.train(rings_and_discs(40)).provenance
    assert "mirror" in symmetric["augmentation"] and not symmetric["uses_brightness"]


def test_only_a_class_without_a_top_is_turned_over():
    signs = {
        "up": lambda y, x: abs(y + 3 - abs(x)) < 1.5,
        "down": lambda y, x: abs(3 - y - abs(x)) < 1.5,
        "pole": lambda y, x: abs(x) < 1.5,
    }
    assert ikrt.train(noisy(signs, 30, seed=0)).provenance["upside_down"] == "pole"


def test_brightness_is_used_where_it_is_the_class():
    def lamps(seed):
        on = np.arange(200) % 2
        noise = np.random.default_rng(seed).integers(0, 40, (200, 12, 12))
        return (noise + 60 + 80 * on[:, None, None]).astype(np.uint8), on

    model = ikrt.train(lamps(0))
    assert model.provenance["uses_brightness"] and ikrt.evaluate(model, lamps(1)).accuracy > 0.98


def test_digits_with_and_without_a_budget():
    digits = load_digits()
    crops, labels = (digits.images * 15).astype(np.uint8), digits.target
    training, unseen = (crops[:400], labels[:400]), (crops[400:], labels[400:])
    assert ikrt.evaluate(ikrt.train(training), unseen).accuracy > 0.9
    small = ikrt.train(training, max_model_bytes=8192)
    assert 7800 < small.model_bytes <= 8192 and ikrt.evaluate(small, unseen).accuracy > 0.85


def test_training_is_reproducible():
    first, second = (ikrt.train(rings_and_discs(20), max_model_bytes=999) for _ in range(2))
    assert first.to_bytes() == second.to_bytes()


@pytest.mark.parametrize("shape", [(8, 8), (9, 100), (128, 128)])
def test_flat_crops_of_any_shape_and_two_of_a_class_train(shape):
    model = ikrt.train((np.zeros((4, *shape), np.uint8), list("aabb")))
    assert np.isfinite(model.decision_function(np.zeros((1, *shape), np.uint8))).all()
