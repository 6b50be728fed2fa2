import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import ikrt
from ikrt.workflow.validation import split
from tests.datasets.samples import sensor_rows, write_bars, write_csv, write_image, write_text


def test_a_rare_class_is_not_given_up():
    model = ikrt.train(sensor_rows(8000, fault_share=0.005))
    recall = ikrt.evaluate(model, sensor_rows(40_000, 0.005, seed=1)).recall
    assert recall["fault"] > 0.85 and recall["ok"] > 0.9
    assert model.provenance["validation"]["samples_per_class"]["fault"] == 8


@pytest.mark.parametrize("names", [("ok", "fault"), ("calm", "skid"), ("steady", "alarm"), (0, 1)])
def test_the_false_alarm_rate_holds_whichever_class_sorts_first(names):
    def rows(seed):
        X, y = sensor_rows(10_000, fault_share=0.1, seed=seed)
        return X, np.where(y == "ok", *names)

    X, y = rows(0)
    model = ikrt.train((X, y), false_alarm_rate=0.01)
    quiet = split(y).held_out & (y == names[0])
    alarms = (model.predict(X[quiet]) != names[0]).sum()
    assert quiet.sum() // 100 - 2 <= alarms <= quiet.sum() // 100
    assert model.provenance["validation"]["recall"][str(names[0])] == pytest.approx(
        1 - alarms / quiet.sum()
    )
    fresh = ikrt.evaluate(model, rows(1)).recall
    assert 0.98 < fresh[str(names[0])] < 0.997 and fresh[str(names[1])] > 0.7


def test_validation_by_group_shows_what_a_new_drive_will_get():
    # Each drive has its own offsets and a label that has nothing to do with them.
    rng = np.random.default_rng(0)
    drive = rng.integers(0, 60, 3000)
    frame = pd.DataFrame(rng.normal(size=(60, 30))[drive]).add_prefix("x")
    frame["label"] = drive % 2
    leaky = ikrt.train(frame).provenance["validation"]
    honest = ikrt.train(frame.assign(drive=drive), group="drive").provenance["validation"]
    assert leaky["accuracy"] > 0.95 and honest["accuracy"] < 0.8


def test_a_row_number_in_a_sorted_file_is_not_learned(tmp_path):
    X, y = sensor_rows()
    order = np.argsort(y)
    path = write_csv(tmp_path / "a.csv", np.c_[np.arange(len(y)), X[order]], y[order], "k,a,b,c,y")
    model = ikrt.train(path)
    assert (model.feature_names, model.provenance["data"]["left_out"]) == (list("abc"), ["k"])


def test_crops_validate_on_a_whole_source(tmp_path):
    model = ikrt.train([write_bars(tmp_path / str(seed), seed=seed) for seed in (0, 1)])
    report = model.provenance["validation"]
    assert (report["split"], report["samples"]) == ("whole sources", 60)
    assert ikrt.evaluate(model, write_bars(tmp_path / "test", seed=2)).accuracy > 0.95


def test_pos_and_neg_are_classes_unless_neg_holds_frames(tmp_path):
    write_bars(tmp_path / "crops", names=("neg", "pos"))
    assert ikrt.train(tmp_path / "crops").classes.tolist() == ["neg", "pos"]
    write_bars(tmp_path / "frames", 2, names=("pos",))
    write_image(tmp_path / "frames/neg/a.png")
    with pytest.raises(ikrt.InputError, match="--window"):
        ikrt.train(tmp_path / "frames")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["ok"] * 40, {}, "column 'state' has one class only"),
        ([k / 7 for k in range(40)], {}, "not classes.*--label"),
        ([k % 3 for k in range(40)], {"false_alarm_rate": 0.1}, "needs two classes"),
        ([k % 2 for k in range(40)], {"false_alarm_rate": 5}, "between 0 and 1"),
        ([k % 2 for k in range(40)], {"window": (8, 8)}, "window is for images"),
    ],
)
def test_faults_are_named(tmp_path, labels, options, message):
    with pytest.raises(ikrt.InputError, match=message):
        ikrt.train(write_csv(tmp_path / "a.csv", sensor_rows(40)[0], labels), **options)


def test_unlabelled_images_are_refused(tmp_path):
    write_text(write_bars(tmp_path, 2) / "lying/notes.txt", "")
    with pytest.raises(ikrt.InputError, match="no labels"):
        ikrt.train(tmp_path / "lying")


def test_the_model_does_not_depend_on_the_threads_of_blas():
    X = np.random.default_rng(0).normal(size=(30_000, 300)).astype(np.float32)
    y = abs(X).sum(axis=1) > 240
    curves, weights = [], []
    for threads in (1, 2):
        with threadpool_limits(threads):
            curves.append(ikrt.train((X, y), max_model_bytes=4000).float_model.curves)
            weights.append(ikrt.MKLClassifier().fit(X[:, :20], y).kernel_weights_)
    assert np.array_equal(*curves) and np.array_equal(*weights)
