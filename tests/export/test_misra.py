import ikrt
from ikrt.export import write_c
from tests.export.rig import run
from tests.runtime import oracle


def test_cppcheck_finds_nothing_in_the_runtime_or_wrappers_but_the_listed_deviations(tmp_path):
    detector = oracle.random_image_model(detector=True)
    write_c(ikrt.Model(detector), tmp_path, "ped", updatable=True)
    write_c(ikrt.Model(oracle.random_model(features=4)), tmp_path, "rows", updatable=True)
    # One planted fault shows that the add-on ran: cppcheck says little when it can't.
    (tmp_path / "planted.c").write_text("static int octal = 010;\n")
    for tuned in ("ikrt_tables_dsp.h", "ikrt_vector.h"):  # IKRT_PLAIN_C includes neither
        (tmp_path / tuned).unlink()
    options = ["--addon=misra", "--std=c99", "--platform=unix32", "-DIKRT_PLAIN_C", "--quiet"]
    options += ["--suppressions-list=ikrt_misra.txt", "--template={file}:{line} {id}"]
    options += ["--suppress=objectIndex"]  # it takes &local.pointer[i] for the local's address
    sources = sorted(p.name for p in tmp_path.glob("*.c") if not p.stem.endswith("_data"))
    run("cppcheck", *options, "--output-file=findings", *sources, cwd=tmp_path)
    findings = set((tmp_path / "findings").read_text().splitlines())
    assert "planted.c:1 misra-c2012-7.1" in findings
    assert sorted(line for line in findings if not line.startswith("planted")) == []
