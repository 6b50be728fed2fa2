import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikrt.errors import InputError
from ikrt.workflow.validation import split


@given(st.lists(st.integers(1, 200), min_size=2, max_size=5).filter(lambda n: max(n) > 1))
def test_blocks_take_about_a_fifth_of_each_class_in_three_runs(counts):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    held_out = split(y).held_out
    for label, count in enumerate(counts):
        mine = held_out[y == label]
        assert (count > 1) <= mine.sum() < count and abs(mine.sum() - count / 5) <= 3
        assert (np.diff(mine.astype(int)) == 1).sum() <= 3


@given(st.integers(0, 1000))
def test_groups_stay_whole_and_a_rare_class_is_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 20, 400)
    y = np.isin(groups, rng.choice(20, 2, replace=False)) & (np.arange(400) % 2 == 0)
    held_out = split(y, groups).held_out
    assert not set(groups[held_out]) & set(groups[~held_out])
    assert y[held_out].any() and y[~held_out].any() and held_out.mean() < 0.35


def test_the_last_source_is_held_out_whole():
    sources = np.repeat([0, 1, 2], 40)
    assert np.array_equal(split(np.arange(120) % 2, sources=sources).held_out, sources == 2)


def test_sources_that_each_hold_one_class_are_cut_into_blocks():
    y = np.repeat([0, 1], 30)
    assert split(y, sources=y).method == "contiguous blocks"
    with pytest.raises(InputError, match="no group can be held out"):
        split(y, groups=y)
