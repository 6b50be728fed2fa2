import errno
import json
import os
import signal
import subprocess
import sys
import time
from argparse import ArgumentTypeError

import pytest

import ikrt
from ikrt.cli import arguments
from ikrt.cli.main import COMMANDS, main
from tests.datasets.samples import sensor_rows, write_csv, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds rows.csv, and returns status, output and errors."""
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "rows.csv", *sensor_rows())
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_train_evaluate_inspect_export(run, tmp_path):
    status, out, _ = run("train rows.csv -o m.ikrt --false-alarm-rate 5% --kernel chi2")
    assert status == 0 and "labelled by 'state'" in out and "recall" in out and "0.05" in out
    assert json.loads(run("evaluate m.ikrt rows.csv --json --jobs 1")[1])["accuracy"] > 0.9
    facts = json.loads(run("inspect m.ikrt --json")[1])
    assert (facts["classes"], facts["provenance"]["kernel"]) == (["fault", "ok"], "chi2")
    assert run("export m.ikrt -o out --name abs_fault --address 0x8000")[0] == 0
    assert (tmp_path / "out/abs_fault.bin").stat().st_size == facts["model_bytes"]
    assert f"{facts['model_bytes']:,} bytes" in run("inspect out/abs_fault.bin")[1]
    assert "one of the inputs" in run("export out/abs_fault.bin -o out --name abs_fault")[2]


@pytest.mark.parametrize(("name", "start"), [("c.csv", b"features,"), ("c.png", b"\x89PNG")])
def test_the_cost_curve(run, tmp_path, name, start):
    assert "accuracy against cost" in run(f"train rows.csv -o m.ikrt --curve {name}")[1]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_budget_that_nothing_fits_exits_1(run, tmp_path):
    status, _, err = run("train rows.csv -o m.ikrt --max-model-bytes 10")
    assert (status, err.count("\n")) == (1, 1) and not (tmp_path / "m.ikrt").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("train rows.csv", "-o/--output"),
        ("train gone.csv -o m.ikrt", "gone.csv: no such file"),
        ("train rows.csv -o ./rows.csv", "one of the inputs"),
        ("train rows.csv -o .", "is a folder"),
        ("train rows.csv -o rows.csv/m.ikrt", "not a writable folder"),
        ("train rows.csv -o m.ikrt --window 64", "such as 64x128"),
        ("train rows.csv -o m.ikrt --window 3000x3000", "8 to 256"),
        ("train rows.csv -o m.bin", "export makes"),
        ("train rows.csv -o m.ikrt --curve c.doc", "must end in"),
        ("train rows.csv -o m.ikrt --label fault", "no label column 'fault'"),
        ("train rows.csv -o m.ikrt --jobs 0", "at least 1"),
        ("inspect gone.ikrt", "gone.ikrt"),
        ("evaluate rows.csv rows.csv", "rows.csv"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, tmp_path, line, message):
    rows = (tmp_path / "rows.csv").read_bytes()
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert (tmp_path / "rows.csv").read_bytes() == rows


def test_a_missing_extra_names_its_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = run("train rows.csv -o m.ikrt --scheduler unused")
    assert status == 2 and 'pip install "ikrt[cluster]"' in err


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0 and "--json" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    code = "import sys, ikrt.cli.main as m; m._parser(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_sizes_and_counts():
    assert [*map(arguments.byte_count, ["100", "64K", "1.5mb", "2KiB"])] == [
        100,
        65536,
        3 << 19,
        2048,
    ]
    assert arguments.count("50k") == 50_000
    with pytest.raises(ArgumentTypeError):
        arguments.byte_count("1,000")


def test_demo(run, tmp_path):
    pytest.importorskip("unicorn")
    status, out, _ = run("demo -o kept --json")
    report = json.loads(out)
    assert (status, report["samples"], report["mismatches"]) == (0, 60, 0)
    assert report["accuracy"] > 0.9
    assert (
        ikrt.load(tmp_path / "kept/face.ikrt").to_bytes()
        == (tmp_path / "kept/face.bin").read_bytes()
    )


def test_a_full_disk_leaves_the_earlier_model_whole(run, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    earlier = write_text(tmp_path / "m.ikrt", "the earlier model")
    monkeypatch.setattr(os, "fsync", full)
    status, _, err = run("train rows.csv -o m.ikrt")
    assert status == 2 and "m.ikrt: No space left" in err
    assert earlier.read_text() == "the earlier model" and len(list(tmp_path.iterdir())) == 2


@posix
def test_ctrl_c_ends_training_and_leaves_the_earlier_model_whole(tmp_path):
    earlier = write_text(tmp_path / "m.ikrt", "the earlier model")
    code = """if True:
        import signal, sys, numpy as np, ikrt.workflow.train
        from ikrt.cli.main import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X = rng.integers(0, 256, (50_000, 200), np.uint8)
        np.savez("noise.npz", X=X, y=rng.integers(0, 40, len(X)))
        print(flush=True)
        sys.exit(main(["train", "noise.npz", "-o", "m.ikrt"]))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=30)
    assert (process.returncode, err) == (130, "ikrt: interrupted\n")
    assert earlier.read_text() == "the earlier model"


@posix
def test_ctrl_c_ends_a_call_that_never_looks_for_it():
    code = """if True:
        import hashlib, os, signal, sys, threading, ikrt.cli.inspect
        from ikrt.cli.main import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def hours_in_c(args):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 1000)
        ikrt.cli.inspect.run = hours_in_c
        sys.exit(main(["inspect", "unused"]))
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "ikrt: interrupted\n")
