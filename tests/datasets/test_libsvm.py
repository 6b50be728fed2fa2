import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from ikrt.datasets.columns import Schema
from ikrt.datasets.load import load
from ikrt.errors import InputError
from tests.datasets.samples import write_text


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: load(write_text(tmp_path / "rows", text), **options)


def test_rows_comments_and_groups(read):
    text = "\ufeff# made by hand\r\n+1 qid:4 1:0.5 3:2\r\n\r\n-1 qid:5 2:-1 # remark\r\n"
    table = read(text, group="qid")
    assert table.X.tolist() == [[0.5, 0, 2], [0, -1, 0]]
    assert (table.y.tolist(), table.groups.tolist()) == ([1, -1], [4, 5])


def test_columns_stay_in_place_when_a_file_lacks_the_first_or_last(read):
    trained = read("1 0:1 1:2 2:3\n")
    assert read("1 1:5\n", schema=Schema(3, trained.columns)).X.tolist() == [[0, 5, 0]]
    assert read("1 1:5\n", schema=Schema(3)).X.tolist() == [[5, 0, 0]]
    with pytest.raises(InputError, match="start at 0"):
        read("1 0:5\n", schema=Schema(2, ("1", "2")))


@pytest.mark.parametrize("row", ["1 2:x", "1 3:1 2:1", "1 1:nan", "cat 1:1", "1 1:0,5"])
def test_a_bad_line_is_named(read, row):
    with pytest.raises(InputError, match="rows: line 6 is not"):
        read("1 1:1\n" * 5 + row + "\n0 1:2\n")


def test_a_huge_index_is_refused_before_the_rows_are_made_dense(read):
    with pytest.raises(InputError, match="limit"):
        read("1 1:1 2000000000:1\n")


def test_heart_scale(data_dir):
    table = load(data_dir / "samples/heart_scale")
    X, y = load_svmlight_file(data_dir / "samples/heart_scale")
    assert np.array_equal(table.X, X.toarray()) and np.array_equal(table.y, y)
