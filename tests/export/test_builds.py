"""The export in the builds that firmware teams have."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import ikrt
from ikrt.export import write_c
from tests.export.rig import STRICT, Library, run
from tests.runtime import oracle


def export(folder, name="ped", updatable=False, **options):
    return write_c(ikrt.Model(oracle.random_model(**options)), folder, name, updatable=updatable)


def output_of(main, exported, *flags):
    """Build and run a program whose main function has this body."""
    folder, name = exported.directory, exported.manifest["name"]
    text = f'#include <stdio.h>\n#include "{name}.h"\nint main(void) {{ {main} return 0; }}\n'
    (folder / "main.c").write_text(text)
    run("cc", *STRICT, *flags, "main.c", *exported.sources, "-o", "main", cwd=folder)
    return run(folder / "main")


def section_sizes(path):
    with path.open("rb") as file:
        return {section.name: section["sh_size"] for section in ELFFile(file).iter_sections()}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_warnings_no_library_calls_and_nothing_writable(tmp_path, compiler):
    export(tmp_path, "rows", updatable=True)
    write_c(ikrt.Model(oracle.random_image_model(detector=True)), tmp_path, "ped", updatable=True)
    more = ["-Wshadow", "-Wcast-qual", "-Wcast-align", "-Wundef", "-Wdouble-promotion"]
    more += ["-Wmissing-prototypes", "-Wstrict-prototypes", "-fno-stack-protector"]
    build = ["-O2", "-ffreestanding", "-r", "-nostdlib", "-o", tmp_path / "o"]
    run(compiler, *STRICT, *more, *build, *tmp_path.glob("*.c"))
    assert run("nm", "-u", tmp_path / "o").replace("U _GLOBAL_OFFSET_TABLE_", "").split() == []
    sizes = section_sizes(tmp_path / "o")
    assert not any(size for name, size in sizes.items() if name.startswith((".data", ".bss")))


def test_cmake_links_two_models_from_two_folders_to_one_runtime_from_c_and_cpp(tmp_path):
    export(tmp_path / "first", "ped", layout="const16")
    export(tmp_path / "second dir", "gear", layout="wide", outputs=3)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(ecu C CXX)
        add_subdirectory(first)
        include("second dir/gear.cmake")
        add_executable(ecu main.cpp other.c)
        target_compile_options(ecu PRIVATE -Wall -Wextra -Wpedantic -Werror)
        target_link_libraries(ecu ikrt::ped ikrt::gear)""")
    headers = '#include "ped.h"\n#include "gear.h"\n#include "ped.h"\n'
    (tmp_path / "other.c").write_text(
        headers + "int other(void) { gear_workspace work; return gear_self_test(&work); }\n"
    )
    (tmp_path / "main.cpp").write_text(
        headers + '#include <cstdio>\nextern "C" int other(void);\n'
        'int main() { ped_workspace w; std::printf("%d %d", other(), int(ped_self_test(&w))); }\n'
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    log = run("cmake", "--build", tmp_path / "build")
    assert log.count("ikrt_tables.c") == 1
    assert run(tmp_path / "build" / "ecu") == "0 0"


def test_the_folder_builds_its_examples_with_cmake(tmp_path):
    export(tmp_path, "ped")
    export(tmp_path, "gear", outputs=3)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    for name in ("ped", "gear"):
        assert run(tmp_path / "build" / "bin" / f"{name}_example").startswith("class ")


def test_a_runtime_of_another_version_is_refused(tmp_path):
    exported, header = export(tmp_path), tmp_path / "ikrt.h"
    header.write_text(header.read_text().replace("RUNTIME_VERSION (1)", "RUNTIME_VERSION (2)"))
    with pytest.raises(AssertionError, match="generated for version 1 of the ikrt runtime"):
        output_of("", exported)


def test_labels_and_column_names_stay_text(tmp_path):
    texts = ["*/ int x; /*", '"\\', "<script>", "??/", "a\nb", "Fußgänger 1", "%s", "\x011", "/*/"]
    fixed = oracle.random_model(features=len(texts), outputs=len(texts))
    exported = write_c(ikrt.Model(fixed, classes=texts, feature_names=texts), tmp_path, "m")
    main = 'for (unsigned i = 0; i < M_CLASSES; i++) printf("%s|", m_labels[i]);'
    assert output_of(main, exported).split("|")[:-1] == texts
    assert '"<script>"' in (tmp_path / "m.h").read_text(encoding="ascii")


@pytest.mark.parametrize("labels", [(3, 7), (-1, 1), ("car", "bus")])
def test_python_and_c_agree_on_the_label_and_sign_whichever_class_is_first(tmp_path, labels):
    X = np.sort(np.random.default_rng(0).normal(size=(60, 1)), axis=0).astype(np.float32)
    for order in (labels, labels[::-1]):
        y = np.repeat(order, 30)
        model = ikrt.quantize(ikrt.AdditiveSVC().fit(X, y), X)
        library = Library(write_c(model, tmp_path))
        label = ctypes.c_char * (1 + max(len(str(name)) for name in labels))
        table = (label * 2).in_dll(library.dll, "model_labels")
        names = np.array([table[i].value.decode() for i in library.each("predict", X)[1]])
        assert names.tolist() == model.predict(X).astype(str).tolist()
        assert (names == y.astype(str)).mean() > 0.9
        signs = np.sign(library.each("score", X)[1] - model.fixed.threshold)
        np.testing.assert_array_equal(signs, np.sign(model.decision_function(X)))


def test_the_threshold_is_calibrated_in_the_linked_program_or_at_build_time(tmp_path):
    fixed = replace(oracle.random_model(), threshold=10**6)
    exported = write_c(ikrt.Model(fixed), tmp_path, "m")
    main = """m_workspace work; int32_t label; (void)m_predict(m_known_input, &work, &label);
        printf("%d %d", (int)label, (int)m_self_test(&work));"""
    assert output_of(main, exported, "-DM_THRESHOLD=-1000000") == "1 0"
    assert output_of(main, exported, "-O2", "-flto") == "0 0"
    with (tmp_path / "main").open("r+b") as program:
        elf = ELFFile(program)
        symbol = elf.get_section_by_name(".symtab").get_symbol_by_name("m_threshold")[0]
        program.seek(next(elf.address_offsets(symbol["st_value"])))
        program.write(np.int32(-(10**6)).tobytes())
    assert run(tmp_path / "main") == "1 0"


def test_the_self_test_catches_a_changed_table_and_a_wrong_kernel(tmp_path):
    main = 'ped_workspace w; printf("%d %d", (int)ped_self_test(&w), (int)ped_self_test_i32(&w));'
    exported, data, kernel = export(tmp_path), tmp_path / "ped_data.c", tmp_path / "ikrt_bytes.h"
    kernel.write_text(kernel.read_text().replace("code & 15U", "code & 7U"))
    assert output_of(main, exported) == "-11 -11"
    text = data.read_text()
    middle = text.index("0x", text.index("ped_blob[") + 1000) + 2
    data.write_text(text[:middle] + "01"[text[middle] == "0"] + text[middle + 1 :])
    assert output_of(main, exported) == "-7 -7"


@pytest.mark.parametrize("options", [{"features": 5}, {"layout": "wide"}, {"updatable": True}])
def test_the_manifest_has_the_size_of_the_workspace(tmp_path, options):
    exported = export(tmp_path, **options)
    size = exported.manifest["workspace_bytes"]
    check = f'#include "ped.h"\ntypedef char same[sizeof(ped_workspace) == {size} ? 1 : -1];\n'
    (tmp_path / "check.c").write_text(check)
    run("cc", "-fsyntax-only", tmp_path / "check.c")


def test_memory_section_hooks_place_all_code_and_constants(tmp_path):
    exported = export(tmp_path)
    hooks = "".join(
        f'#ifdef IKRT_START_SEC_{name}\n#pragma clang section {kind}=".ecu_{name}"\n#endif\n'
        f'#ifdef IKRT_STOP_SEC_{name}\n#pragma clang section {kind}=""\n#endif\n'
        for name, kind in [("CODE", "text"), ("CONST", "rodata"), ("CALIB", "rodata")]
    )
    (tmp_path / "Ikrt_MemMap.h").write_text(hooks)
    flags = ['-DIKRT_MEMMAP="Ikrt_MemMap.h"', "-O1", "-r", "-nostdlib", "-o", tmp_path / "o"]
    run("clang", *STRICT, *flags, *exported.sources)
    sizes = section_sizes(tmp_path / "o")
    assert sizes[".ecu_CALIB"] == 4
    assert sizes[".ecu_CONST"] > exported.manifest["model_bytes"]
    assert sizes[".ecu_CODE"] > 1000 and sizes.get(".text", 0) == 0


def test_a_model_of_3780_features_with_the_largest_tables_compiles(tmp_path):
    fixed = oracle.random_model(layout="wide", features=3780, segments=256)
    X = oracle.random_rows(fixed, 2)
    scores = Library(write_c(ikrt.Model(fixed), tmp_path)).each("score", X)[1]
    np.testing.assert_array_equal(scores, oracle.scores(fixed, oracle.encode(fixed, X)))
