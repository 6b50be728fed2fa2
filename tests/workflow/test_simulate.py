import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_iris

import ikrt
from ikrt.cli.main import main
from ikrt.firmware_sim import firmware
from ikrt.firmware_sim.measure import count_instructions
from ikrt.parallel import workers
from ikrt.tables.model import Model
from tests.firmware_sim import models

LABELS = np.array(['<script>alert("x")</script>', "bénin */"])


@pytest.fixture(scope="module")
def table():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    return X.rename(columns={"worst texture": "<b>texture"}), LABELS[y]


@pytest.fixture(scope="module")
def model(table):
    return ikrt.quantize(ikrt.AdditiveSVC().fit(*table), table[0], layout="const16")


@pytest.fixture(scope="module")
def report(model, table):
    return ikrt.simulate(model, table)


def shifted(model, margin):
    """A model whose fixed-point bias has drifted from the float model's."""
    bias = model.fixed.bias + round(margin * model.fixed.scale)
    fixed = replace(model.fixed, bias=bias)
    return Model(fixed, model.float_model, model.classes, model.feature_names)


def edit_export(monkeypatch, name, edit):
    def write_c(model, folder):
        export = ikrt.export.write_c(model, folder)
        (export.directory / name).write_text(edit((export.directory / name).read_text()))
        return export

    monkeypatch.setattr(firmware, "write_c", write_c)


def test_the_figures_are_those_of_the_host_and_the_linker(model, table, report):
    X, y = table
    assert (report.passed, report.samples, report.mismatches) == (True, len(y), 0)
    assert report.accuracy == np.mean(model.predict(X) == y)
    assert report.float_accuracy == np.mean(model.float_predict(X) == y)
    assert report.recall == {c: np.mean(model.predict(X)[y == c] == c) for c in LABELS}
    assert report.changed_decisions == np.sum(model.predict(X) != model.float_predict(X))
    assert report.model_bytes == len(model.to_bytes())
    assert 0 <= report.flash_bytes - report.model_bytes - report.code_bytes <= 16
    assert report.ram_bytes == report.workspace_bytes + report.stack_bytes
    assert report.workspace_bytes == 36  # a score and 30 codes, aligned
    assert 30 < report.classifier_instructions < report.mean_instructions <= report.instructions
    assert sum(report.instructions_by_function.values()) == report.data_instructions
    cost = count_instructions(model, X, "cortex-m4")
    assert cost.instructions == report.instructions
    assert cost.classifier_instructions == report.classifier_instructions


def test_budgets_pass_exactly_and_fail_one_short(model, table, report):
    used = {name: getattr(report, f"{name}_bytes") for name in ("flash", "ram", "stack")}
    used["instructions"] = report.instructions
    assert ikrt.simulate(model, table, **used).passed
    short = ikrt.simulate(model, table, **{name: amount - 1 for name, amount in used.items()})
    assert [failure.split(" is ")[1].split(" (")[0] for failure in short.failures] == [
        *["missed by 1 byte"] * 3,
        "missed by 1 instruction",
    ]


def test_one_corrupted_table_entry_is_caught(model, table, monkeypatch):
    bins = model.encode(table[0])[:, 7] >> 4
    tables = model.fixed.tables.copy()
    tables[0, 7, bins[0]] ^= 1
    corrupted = Model(replace(model.fixed, tables=tables))
    monkeypatch.setattr(firmware, "write_c", lambda _, to: ikrt.export.write_c(corrupted, to))
    report = ikrt.simulate(model, table)
    assert not report.passed
    assert 0 <= report.mismatches - np.sum(bins == bins[0]) <= report.extreme_inputs
    assert "on row 0 it gives" in report.failures[0]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("while (((const volatile float *)x)[0] == 7.0F) {}", "row 300: runaway loop"),
        ("if (x[0] == 7.0F) { ((volatile float *)work)[5000] = 0; }", "row 300: write near"),
        ("((volatile uint8_t *)work)[sizeof *work] = 0;", "just past the end of .workspace"),
        ("if (x[0] > 1e38F) { __builtin_trap(); }", "an extreme input: trap"),
    ],
)
def test_a_fault_fails_the_run_and_names_its_sample(
    model, table, monkeypatch, tmp_path, statement, message
):
    head = "model_predict(const float *x, model_workspace *work, int32_t *label)\n{"
    edit_export(monkeypatch, "model.c", lambda text: text.replace(head, head + statement))
    X = table[0].copy()
    X.iloc[300, 0] = 7
    report = ikrt.simulate(model, (X, table[1]))
    assert not report.passed
    assert message in report.summary()
    report.write_html(tmp_path / "r.html")
    assert "Failed on cortex-m4" in (tmp_path / "r.html").read_text("utf-8")


def test_a_fall_in_accuracy_past_the_tolerance_fails(model, table):
    report = ikrt.simulate(shifted(model, 1), table, recall_tolerance=1)
    drop = report.float_accuracy - report.accuracy
    assert report.mismatches == 0
    assert [failure.split()[0] for failure in report.failures] == ["accuracy"]
    assert ikrt.simulate(shifted(model, 1), table, tolerance=drop + 1e-9, recall_tolerance=1).passed


@pytest.mark.parametrize(("lost", "passed"), [(1, True), (2, False)])
def test_a_rare_class_is_guarded_but_one_sample_is_not_a_failure(model, table, lost, passed):
    (X, y), drifted = table, shifted(model, 1)
    rare = model.float_predict(X) == y
    rare &= y == LABELS[0]
    kept = drifted.predict(X) == y
    common = np.flatnonzero(y == LABELS[1]).repeat(3)
    rows = [*common, *np.flatnonzero(rare & kept)[:8], *np.flatnonzero(rare & ~kept)[:lost]]
    report = ikrt.simulate(drifted, (X.iloc[rows], y[rows]))
    assert report.passed == passed
    assert all(failure.startswith(f"recall of {LABELS[0]} falls") for failure in report.failures)
    assert not ikrt.simulate(drifted, (X.iloc[rows], y[rows]), recall_tolerance=0.02).passed


def test_a_blob_alone_and_data_without_labels(model, table, report, tmp_path):
    (tmp_path / "m.bin").write_bytes(model.to_bytes())
    blob = ikrt.simulate(tmp_path / "m.bin", (table[0].to_numpy(), table[1]))
    assert (blob.passed, blob.accuracy, blob.float_accuracy) == (True, report.accuracy, None)
    assert "no float model" in blob.summary()
    blob.write_html(tmp_path / "blob.html")
    bare = ikrt.simulate(model, table[0].iloc[:, ::-1])
    assert (bare.passed, bare.samples, bare.accuracy) == (True, report.samples, None)
    assert "no labels" in bare.summary()


def test_integer_rows_take_the_integer_path():
    X, y = load_iris(return_X_y=True)
    X = np.rint(X * 1000).astype(int)
    model = ikrt.quantize(ikrt.AdditiveSVC().fit(X, y), X)
    whole = ikrt.simulate(model, (X, y), "cortex-m0plus")
    floats = ikrt.simulate(model, (X, y), "cortex-m0plus", input_type="float32")
    assert (whole.input_type, whole.passed, floats.passed) == ("int32", True, True)
    assert whole.recall == floats.recall
    assert [any("fmul" in f for f in r.instructions_by_function) for r in (whole, floats)] == [0, 1]
    with pytest.raises(ikrt.InputError, match="column 0 holds 5100, which isn't uint8"):
        ikrt.simulate(model, (X, y), input_type="uint8")


def test_many_batches_on_two_threads_give_the_same_report():
    model, crops = models.crops("const16")
    data = np.tile(crops, (10, 1, 1)), np.arange(600) % 2
    with workers(1):
        alone = ikrt.simulate(model, data)
    with workers(2):
        assert ikrt.simulate(model, data).to_dict() == alone.to_dict()
    assert alone.accuracy == np.mean(model.predict(data[0]) == data[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "z80"}, "unknown target"),
        ({"flash": "plenty"}, "flash budget"),
        ({"tolerance": 5}, "fraction from 0 to 1"),
        ({"input_type": "double"}, "input type"),
        ({"min_height": 50}, "apply to a detector"),
    ],
)
def test_bad_options_are_refused(model, table, options, message):
    with pytest.raises(ikrt.InputError, match=message):
        ikrt.simulate(model, table, **options)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_the_page_stands_alone_and_users_text_stays_text(model, table, tmp_path):
    report = ikrt.simulate(shifted(model, 0.3), table)
    report.write_html(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "script" not in page.tags
    assert not page.links
    assert page.tags.count("polyline") == 24
    changed = np.flatnonzero(shifted(model, 0.3).predict(table[0]) != model.float_predict(table[0]))
    for text in [*LABELS, "<b>texture", ".rodata", "ikrt_sum_const16", f"row {changed[-1]}"]:
        assert text in page.text


def test_the_command_line(model, table, report, tmp_path, capsys):
    model.save(tmp_path / "m.ikrt")
    pd.concat([table[0], pd.Series(table[1], name="dx")], axis=1).to_csv(
        tmp_path / "t.csv", index=0
    )
    command = ["simulate", str(tmp_path / "m.ikrt"), str(tmp_path / "t.csv"), "--label", "dx"]
    assert main([*command, "--flash", "64K", "--json"]) == 0
    fields = json.loads(capsys.readouterr().out)
    names = """samples accuracy float_accuracy mismatches model_bytes flash_bytes ram_bytes
        stack_bytes instructions classifier_instructions"""
    assert all(fields[name] == getattr(report, name) for name in names.split())
    short = ["--ram", str(report.ram_bytes - 1), "--report", str(tmp_path / "r.html")]
    assert main([*command, *short]) == 1
    assert "missed by 1 byte" in capsys.readouterr().out
    assert "missed by 1 byte" in Page(tmp_path / "r.html").text
    assert main([*command, "--target", "z80"]) == 2


def test_a_folder_of_crops(tmp_path):
    model, crops = models.crops("const16")
    for index, crop in enumerate(crops[:6]):
        (tmp_path / str(index % 2)).mkdir(exist_ok=True)
        Image.fromarray(crop).save(tmp_path / str(index % 2) / f"{index}.png")
    report = ikrt.simulate(model, tmp_path)
    assert report.accuracy == np.mean(model.predict(crops[:6]) == np.arange(6) % 2)
    assert (report.passed, report.input_bytes) == (True, 18 * 36)
