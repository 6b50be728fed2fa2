import pytest

from ikrt.datasets.labels import class_indices, parse_labels
from ikrt.errors import InputError


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["1", "1.0", "+1", "-1", "1,0", "2.000e+00"], [1, 1, 1, -1, 1, 2]),
        (["01", "1", "02"], ["01", "1", "02"]),
        (["True", "FALSE", "true"], [True, False, True]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["ok", "OK ", "ok", "fault"], ["ok", "ok", "ok", "fault"]),
        (["a", "A"], ["a", "A"]),
        (["pie\u0301ton", "piéton"], ["piéton", "piéton"]),
        (["1e5", "1.5"], ["1e5", "1.5"]),
    ],
)
def test_parse_labels(texts, labels):
    parsed = parse_labels(texts).tolist()
    assert parsed == labels and type(parsed[0]) is type(labels[0])


@pytest.mark.parametrize(
    ("labels", "classes", "indices"),
    [
        ([7.0, 3.0], [3, 7], [1, 0]),
        (["7", "3"], [3.0, 7.0], [1, 0]),
        ([2, 1], ["01", "02"], [1, 0]),
        (["1", "01"], ["01", "1"], [1, 0]),
        ([True, False], [0, 1], [1, 0]),
        (["TRUE"], [False, True], [1]),
        ([1], ["1", "NA", "True"], [0]),
        (["Fault"], ["fault", "ok"], [0]),
    ],
)
def test_labels_find_their_class_however_spelled(labels, classes, indices):
    assert class_indices(labels, classes).tolist() == indices


def test_an_unknown_or_doubtful_label_is_named():
    with pytest.raises(InputError, match="no class 'cat': its classes are 'dog', 'fox'"):
        class_indices(["dog", "cat"], ["dog", "fox"])
    with pytest.raises(InputError, match="no class '1'"):
        class_indices([1], ["01", "001"])
