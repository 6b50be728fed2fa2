import numpy as np
import pytest
from sklearn import metrics

import ikrt
from ikrt.parallel import workers
from ikrt.workflow.samples import load_samples, true_classes
from tests.datasets.samples import bars, sensor_rows, write_bars, write_csv, write_text


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    return ikrt.train(write_csv(tmp_path_factory.mktemp("rows") / "a.csv", *sensor_rows()))


@pytest.fixture(scope="module")
def crop_model():
    crops = np.concatenate([bars(0, 30), bars(1, 30)])
    return ikrt.train((crops, np.repeat(["lying", "upright"], 30)))


def test_the_report_agrees_with_scikit_learn(table_model):
    X, y = sensor_rows(seed=1)
    report, predicted = ikrt.evaluate(table_model, (X, y)).to_dict(), table_model.predict(X)
    assert report["accuracy"] == metrics.accuracy_score(y, predicted) < 1
    assert report["confusion"] == metrics.confusion_matrix(y, predicted).tolist()
    assert report["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y, predicted)
    )
    area = metrics.roc_auc_score(y == "ok", table_model.decision_function(X))
    assert report["roc_area"] == pytest.approx(area)


def test_columns_are_matched_by_name(table_model, tmp_path):
    X, y = sensor_rows(seed=1)
    rows = [f"{s};{c};a remark;{a};{b}" for (a, b, c), s in zip(X.tolist(), y, strict=True)]
    text = "\r\n".join(["State;noise;note;speed;pressure", *rows]).replace(".", ",")
    report = ikrt.evaluate(table_model, write_text(tmp_path / "b.csv", text))
    assert report.to_dict() == ikrt.evaluate(table_model, (X, y)).to_dict()


@pytest.mark.parametrize(
    ("trained", "evaluated"),
    [
        (("1", "2"), ("1.0", "2.0")),
        (("01", "02"), ("1", "2")),
        (("NA", "EU"), ("NA", "EU")),
        (("True", "False"), ("TRUE", "FALSE")),
        (("True", "False"), ("1", "0")),
    ],
)
def test_labels_match_however_a_spreadsheet_respells_them(tmp_path, trained, evaluated):
    X, y = sensor_rows()
    ikrt.train(write_csv(tmp_path / "a.csv", X, np.where(y == "ok", *trained))).save(tmp_path / "m")
    again = write_csv(tmp_path / "b.csv", X, np.where(y == "ok", *evaluated))
    assert ikrt.evaluate(ikrt.load(tmp_path / "m"), again).accuracy > 0.9


def test_a_blob_takes_the_classes_in_sorted_order(table_model, tmp_path):
    blob = ikrt.load(write_text(tmp_path / "m.bin", table_model.to_bytes()))
    data = write_csv(tmp_path / "a.csv", *sensor_rows(seed=1))
    assert ikrt.evaluate(blob, data).accuracy == ikrt.evaluate(table_model, data).accuracy


def test_unlabelled_rows_replay_but_are_not_evaluated(table_model, tmp_path):
    path = write_text(tmp_path / "a.csv", "noise,speed,pressure\n3,1,2\n")
    rows = load_samples(table_model, path)
    assert rows.X.tolist() == [[1, 2, 3]] and true_classes(table_model, rows) is None
    with pytest.raises(ikrt.InputError, match="--label"):
        ikrt.evaluate(table_model, path)


def test_the_wrong_kind_of_data(table_model, crop_model, tmp_path):
    with pytest.raises(ikrt.InputError, match="takes rows"):
        ikrt.evaluate(table_model, write_bars(tmp_path, 1))
    with pytest.raises(ikrt.InputError, match="takes images"):
        ikrt.evaluate(crop_model, sensor_rows())


def test_crops_stream_with_the_same_result_on_any_number_of_workers(crop_model, tmp_path):
    write_bars(tmp_path, 300, seed=1)
    reports = []
    for n_jobs in (1, 3):
        with workers(n_jobs):
            reports.append(ikrt.evaluate(crop_model, tmp_path))
    assert np.array_equal(reports[0].margins, reports[1].margins)
    expected = crop_model.decision_function(np.concatenate([bars(0, 300, 1), bars(1, 300, 1)]))
    assert np.array_equal(reports[0].margins, expected)


def test_plots(crop_model, tmp_path):
    write_bars(tmp_path / "swapped", 3, names=("upright", "lying"))
    ikrt.evaluate(crop_model, tmp_path / "swapped", plots=tmp_path / "plots")
    for name in ("roc.png", "errors.png"):
        assert (tmp_path / "plots" / name).read_bytes().startswith(b"\x89PNG")


def test_voc_coco_and_yolo_give_the_same_evaluation(data_dir):
    voc, *others = (
        ikrt.evaluate(ikrt.load_pedestrian(), data_dir / "samples/boxes" / name).to_dict()
        for name in ("voc", "coco.json", "yolo")
    )
    assert voc["objects"] > 0 and others == [voc, voc]
