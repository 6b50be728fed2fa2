import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikrt.datasets import columns, csv_table
from ikrt.datasets.columns import Request, Schema
from ikrt.datasets.load import load
from ikrt.datasets.types import is_labelled
from ikrt.errors import InputError
from tests.datasets.samples import write_text

PLAIN = "speed,Température,state\n1250.5,-3,ok\n0.25,21.5,fault\n7,1.234,ok\n"
GERMAN = "speed;Température;state\n1250,5;-3;ok\n0,25;21,5;fault\n7;1,234;ok\n"
SAVED_AS = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "blanks": PLAIN.replace(",", "   "),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250,5", "1.250,5"),
    "thousands spaces": GERMAN.replace("1250,5", "1\u00a0250,5"),
    "thousands commas": PLAIN.replace("1250.5", '"1,250.5"'),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Brake test, March\n\n" + PLAIN,
    "padded title": "Brake test;;\n;;\n" + GERMAN,
    "export details": "Exported,2024\nRig,7\n\n" + PLAIN,
    "empty rows": PLAIN.replace("ok\n", "ok\n,,\n \n\n"),
    "empty margins": "".join(f",{line},\n" for line in PLAIN.splitlines()),
    "spaces": PLAIN.replace(",", " , "),
    "split accent": PLAIN.replace("é", "e\u0301"),
    "typographic minus": PLAIN.replace("-", "\u2212"),
    "savetxt header": "# " + PLAIN,
    "units": GERMAN.replace("state\n", "state\n1/min;m/s2;-\n"),
    "R's write.table": "".join(
        f"{k or ''} {line.replace(',', ' ')}\n" for k, line in enumerate(PLAIN.splitlines())
    ),
    "pandas index": "".join(
        f"{k - 1 if k else ''},{line}\n" for k, line in enumerate(PLAIN.splitlines())
    ),
}


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: load(write_text(tmp_path / "t.csv", text), **options)


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_ordinary_form_gives_the_same_table(read, form):
    table = read(SAVED_AS[form])
    assert table.columns == ("speed", "Température")
    assert table.X.tolist() == [[1250.5, -3], [0.25, 21.5], [7, 1.234]]
    assert table.y.tolist() == ["ok", "fault", "ok"]


@given(
    st.lists(
        st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=2), min_size=1, max_size=8
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.booleans(),
)
def test_numbers_survive_any_delimiter_and_marks(hundredths, delimiter, decimal, thousands):
    marks = str.maketrans(".,", ".," if decimal == "." else ",.")
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["a", "b", "label"])
    for row in hundredths:
        cells = [format(n / 100, ",.2f" if thousands else ".2f").translate(marks) for n in row]
        writer.writerow([*cells, "x"])
    text.seek(0)
    table = csv_table.read_csv(text, Request())
    np.testing.assert_allclose(table.X, np.array(hundredths) / 100, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\na,b,label\n1,2,x\n\n3,,y\n", "row 6, column 'b': the value is missing"),
        ("a,b,label\n1,NaN,x\n3,4,y\n", "row 2, column 'b': the value is missing"),
        ("a,b,label\n1,2,x\n3,inf,y\n", "row 3, column 'b': the value is infinite"),
        ("a,colour,label\n1,red,x\n3,blue,y\n", "row 2, column 'colour': 'red' is not a number"),
        ("a,b,label\n1,2,x\n3,4,\n5,6,y\n", "row 3, column 'label': the value is missing"),
        ("a,b,label\n1,2,0\n3,4,NA\n5,6,1\n", "row 3, column 'label': the value is missing"),
        ("a,b,label\n1,2,x\n3,4,5,y\n6,7,x\n", "row 3 has a value outside"),
        ("a,b,label\n" + "1,2,x\n" * 300 + "3,4,5,y\n", "row 302 has a value outside"),
        ("a;b;label\n1.234;2;x\n999;4;y\n", "1.234 could be a fraction or thousands"),
        ("a\tb\tlabel\n1,234\t2\tx\n999\t4\ty\n", "1,234 could be a fraction or thousands"),
        ('a,b,label\n"1,234",2,x\n999,4,y\n', "1,234 could be a fraction or thousands"),
        ("a;b;label\n1,5;2;x\n3;4.5;y\n", "row 3, column 'b': '4.5' doesn't have the decimal"),
        ("a,b,label\nERR,ERR,x\n1,2,y\n", "row 2, column 'a': 'ERR' is not a number"),
        ("a,b,label\n12 V,3 A,\n1,2,y\n", "row 2, column 'a': '12 V' is not a number"),
        ("a,a,label\n1,2,x\n", "two columns are named 'a'"),
        ("a,b\n1,2,3\n4,5,6\n", "names fewer columns"),
        ('a,b,label\n1,2,x\n3,4,"y\n5,6,x\n', "quote is never closed"),
        ("1,,,x\n1,2,3,y\n4,5,6,x\n7,8,9,y\n", "row 1, column 'column 2': the value is missing"),
        ("a,b,label\n", "no rows"),
        ("", "empty"),
        ("1\n2\n", "one column only"),
        (PLAIN.encode("cp1252"), "not UTF-8"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(text)
    assert "t.csv" in str(error.value) and "\n" not in str(error.value)


def test_a_doubtful_number_is_settled_by_any_other_however_late(read):
    rows = "1.234;5;x\n" * 500
    assert read(f"a;b;label\n{rows}2;0,5;y\n").X[0, 0] == 1234
    assert read(f"a;b;label\n{rows}2;0.5;y\n").X[0, 0] == 1.234


def test_chunks_join_and_keep_row_numbers(read, monkeypatch):
    monkeypatch.setattr(csv_table, "_CELLS_PER_CHUNK", 12)
    text = "a,b,label\n" + "".join(f"{k * k},{k % 3 == 0},{k % 2}\n\n" for k in range(20))
    table = read(text)
    assert table.X.tolist() == [[k * k, k % 3 == 0] for k in range(20)]
    assert table.y.tolist() == [0, 1] * 10
    with pytest.raises(InputError, match="row 42, column 'a'"):
        read(text + "x,1,1\n")


def test_a_table_without_a_header_keeps_its_first_row(read):
    table = read("5.1,3.5,setosa\n7.0,3.2,versicolor\n")
    assert (table.columns, len(table)) == (None, 2)
    assert read("1,0.5,3\n0,0.25,4\n", label="1").y.tolist() == [1, 0]
    assert read("0,1,2,3\n0.5,0.1,7,1\n").columns == ("0", "1", "2")
    assert read("400,410,kind\n0.5,0.1,a\n", label="kind").columns == ("400", "410")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("id", lambda k: f"s{k}"),
        ("Drive_ID", lambda k: k // 5),
        ("vehicleId", lambda k: k * 7),
        ("Nr.", lambda k: 3 * k),
        ("Time (s)", lambda k: k / 100),
        ("t_ms", lambda k: k * k),
        ("Date", lambda k: f"2024-03-{k + 1}"),
        ("frame", lambda k: 1000 + k),
    ],
)
def test_columns_that_name_rows_are_left_out(read, name, value):
    table = read(f"{name},v,label\n" + "".join(f"{value(k)},{k % 4},{k > 9}\n" for k in range(20)))
    assert (table.columns, table.left_out) == (("v",), (name,))


def test_measurements_with_similar_names_stay(read):
    rows = "".join(f"{k % 7},{k / 3},{k % 2},{k % 3}\n" for k in range(20))
    assert read(f"NO,refractive index,valid,label\n{rows}").left_out == ()
    assert read(f"time,T,fluid,label\n{rows}").left_out == ()


def test_a_models_columns_are_found_by_name(read):
    schema = Schema(2, ("wheel speed", "b"), "state")
    table = read("State,note,b,Wheel_Speed,drive\nok,hello,1,2,7\n", schema=schema)
    assert (table.X.tolist(), table.y.tolist()) == ([[2, 1]], ["ok"])
    assert read("2,1,ok\n3,4,ok\n", schema=schema).X.tolist() == [[2, 1], [3, 4]]
    assert not is_labelled(read("b,wheel speed\n1,2\n", schema=schema))
    with pytest.raises(InputError, match="aren't there: 'wheel speed'"):
        read("speed,b,state\n1,2,ok\n", schema=schema)
    with pytest.raises(InputError, match="3 features, where 2 are needed"):
        read("1,2,3,ok\n", schema=schema)


def test_label_and_group_columns(read):
    text = "fault,v,drive\n1,0.5,a\n0,0.25,b\n"
    table = read(text, label="fault", group="drive")
    assert (table.columns, table.groups.tolist()) == (("v",), ["a", "b"])
    assert read("Class,v,w\n1,2,3\n").label == "Class"
    with pytest.raises(InputError, match="no label column 'falut': the columns are 'fault', 'v'"):
        read(text, label="falut")


def test_several_files_are_matched_by_name(tmp_path):
    first = write_text(tmp_path / "a.csv", "a,b,label\n1,2,1\n")
    second = write_text(tmp_path / "b.csv", "label;b;a\n1,0;4,5;3\n0,0;6;5\n")
    table = load([first, second])
    assert table.X.tolist() == [[1, 2], [3, 4.5], [5, 6]]
    assert (table.y.tolist(), table.sources.tolist()) == ([1, 1, 0], [0, 1, 1])


def test_limits(read, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="limit of 65,535"):
        read("1," * 70_000 + "1\n")
    monkeypatch.setattr(columns, "MAX_VALUES", 10)
    with pytest.raises(InputError, match="limit of 10 values"):
        read("a,b,label\n" + "1,2,x\n" * 6)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(InputError, match="limit of 4,096 MB"):
        load(tmp_path / "huge.csv")
