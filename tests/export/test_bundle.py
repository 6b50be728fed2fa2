import hashlib
import json

import numpy as np
import pytest

import ikrt
from ikrt.errors import InputError
from ikrt.export import write_c
from tests.export.rig import run
from tests.runtime import oracle


@pytest.fixture
def model():
    return ikrt.Model(oracle.random_model(), classes=["road", "pedestrian"])


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_exports_are_reproducible_and_the_manifest_describes_them(tmp_path, model):
    export = write_c(model, tmp_path / "a", "ped", address=0x8000)
    model.save(tmp_path / "m.ikrt")
    write_c(ikrt.load(tmp_path / "m.ikrt"), str(tmp_path / "b" / "c"), "ped", address=0x8000)
    files = contents(tmp_path / "a")
    assert files == contents(tmp_path / "b" / "c")

    manifest = json.loads(files.pop("ped_manifest.json"))
    del files["CMakeLists.txt"]
    assert manifest["files"] == {n: hashlib.sha256(text).hexdigest() for n, text in files.items()}
    assert files["ped.bin"] == model.to_bytes()
    assert manifest["model_sha256"] == manifest["files"]["ped.bin"]
    assert manifest["generator"] == f"ikrt {ikrt.__version__}"
    assert manifest["accumulator_bound"] == model.fixed.accumulator_bound()
    assert files["ped_sources.txt"].decode().split() == [path.name for path in export.sources]
    assert sorted(export.sources) == sorted((tmp_path / "a").glob("*.c"))
    assert json.loads(json.dumps(export.to_dict()))["model_bytes"] == model.model_bytes
    assert "0x00008000" in export.summary()
    assert b"feature vectors" in files["ped.h"]


@pytest.mark.parametrize(
    "name",
    [
        "int",
        "2-a",
        "",
        "a b",
        "a\n",
        "é",
        "_a",
        "a__b",
        "../a",
        "class",
        "stdint",
        "IKRT_x",
        "a" * 65,
    ],
)
def test_a_bad_name_is_refused_before_anything_is_written(tmp_path, model, name):
    with pytest.raises(InputError, match="can't name a model"):
        write_c(model, tmp_path, name)
    assert not list(tmp_path.iterdir())


def test_an_estimator_is_sent_to_quantize(tmp_path):
    with pytest.raises(InputError, match=r"ikrt\.quantize"):
        write_c(np.zeros(3), tmp_path)


def test_a_label_too_long_for_c_is_refused(tmp_path, model):
    with pytest.raises(InputError, match="4096 bytes"):
        write_c(ikrt.Model(model.fixed, classes=["a", "é" * 2048]), tmp_path)


@pytest.mark.parametrize("address", [0, 0x0800_FFF1, 0xFFFF_0000])
@pytest.mark.parametrize(("suffix", "form"), [("hex", "ihex"), ("srec", "srec")])
def test_binutils_reads_the_blob_from_the_flash_images(tmp_path, model, address, suffix, form):
    write_c(model, tmp_path, address=address)
    run("objcopy", "-I", form, "-O", "binary", f"model.{suffix}", "read.bin", cwd=tmp_path)
    assert (tmp_path / "read.bin").read_bytes() == model.to_bytes()
    first_section = run("objdump", "-b", form, "-h", f"model.{suffix}", cwd=tmp_path).split(".sec1")
    assert int(first_section[1].split()[1], 16) == address


@pytest.mark.parametrize("address", [-1, 2**32 - 10])
def test_an_address_outside_memory_is_refused(tmp_path, model, address):
    with pytest.raises(InputError, match="32-bit"):
        write_c(model, tmp_path, address=address)


def test_exporting_again_leaves_no_stale_image_and_no_needless_rebuild(tmp_path, model):
    write_c(model, tmp_path, address=0)
    runtime = (tmp_path / "ikrt_tables.c").stat()
    other = ikrt.Model(oracle.random_model(seed=1))
    write_c(other, tmp_path)
    assert (tmp_path / "model.bin").read_bytes() == other.to_bytes()
    assert not (tmp_path / "model.hex").exists() and not (tmp_path / "model.srec").exists()
    assert (tmp_path / "ikrt_tables.c").stat().st_ino == runtime.st_ino


def test_the_users_own_files_are_never_replaced(tmp_path, model):
    own = {"CMakeLists.txt": b"project(ecu C)", "model.c": b"int speed;", "ped.hex": b":00000001FF"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"model\.c exists"):
        write_c(model, tmp_path)
    assert contents(tmp_path) == own
    write_c(model, tmp_path, "ped")
    with pytest.raises(InputError, match=r"ped_data\.c exists"):
        write_c(model, tmp_path, "ped_data")
    assert own.items() <= contents(tmp_path).items()
