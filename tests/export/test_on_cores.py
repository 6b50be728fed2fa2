"""What the classifier costs on emulated cores, and what it links."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ikrt
from ikrt.export import write_c
from ikrt.tables.encoder import Kind
from tests.export.rig import emulate
from tests.runtime import oracle


def functions(image):
    return {symbol.name for symbol in image.symbols if symbol.is_function}


@pytest.mark.parametrize(("layout", "most"), [("const16", 4), ("linear16", 7.5)])
@pytest.mark.parametrize("features", [170, 1359])
def test_instructions_per_feature_on_a_cortex_m4(tmp_path, layout, most, features):
    fixed = oracle.random_model(layout=layout, features=features, kinds=[Kind.IDENTITY])
    codes = np.random.default_rng(0).integers(0, 256, (20, features), np.uint8)
    exported = write_c(ikrt.Model(fixed), tmp_path, "m")
    run = emulate(exported, "cortex-m4", "m_score_codes(x, out)", codes)
    assert_array_equal(run.results[:, 0], oracle.scores(fixed, codes))
    assert run.instructions <= most * features


@pytest.mark.parametrize("layout", oracle.LAYOUTS)
@pytest.mark.parametrize("suffix", ["", "_i32"])
def test_the_largest_classifier_fits_2_kb_of_code_and_128_bytes_of_stack(tmp_path, layout, suffix):
    fixed = oracle.random_model(layout=layout, outputs=3, spare_inputs=3, open_ends=True)
    X = oracle.random_rows(fixed, 20).clip(-2e9, 2e9).astype(np.int32 if suffix else np.float32)
    body = f"out[1] = m_self_test{suffix}(&work); m_predict{suffix}(x, &work, out)"
    run = emulate(write_c(ikrt.Model(fixed), tmp_path, "m"), "cortex-m4", body, X, 2)
    assert_array_equal(run.results[:, 0], oracle.predict(fixed, oracle.encode(fixed, X)))
    assert not run.results[:, 1].any()
    assert run.image.section(".text").size <= 2048 and run.stack_bytes <= 128
    assert run.image.section(".data").size == run.image.section(".bss").size == 0
    assert {name for name in functions(run.image) if "_sum_" in name} == {f"ikrt_sum_{layout}"}


@pytest.mark.parametrize("whole", [False, True])
def test_the_integer_path_links_no_floating_point_and_only_its_own_encoder(tmp_path, whole):
    fixed = oracle.random_model(whole=whole)
    X = oracle.random_rows(fixed, 50).clip(-2e9, 2e9).astype(np.int32)
    exported = write_c(ikrt.Model(fixed), tmp_path, "m")
    integers = emulate(exported, "cortex-m0plus", "m_score_i32(x, &work, out)", X)
    floats = emulate(exported, "cortex-m0plus", "m_score(x, &work, out)", X.astype(np.float32))
    assert_array_equal(integers.results, floats.results)
    assert_array_equal(integers.results[:, 0], oracle.scores(fixed, oracle.encode(fixed, X)))
    soft_float = re.compile(r"aeabi_(f|d|u?i2)|[sd]f\d?\b|[sd]fsi")
    assert soft_float.search(" ".join(functions(floats.image)))
    assert not soft_float.search(" ".join(functions(integers.image)))
    rises = {name for name in functions(integers.image) if "rise" in name}
    assert rises == {"ikrt_rise_whole" if whole else "ikrt_rise_real"}


@pytest.mark.parametrize("target", ["powerpc-e500", "cortex-m0plus", "cortex-m4"])
def test_a_blob_at_offsets_0_to_7_on_big_endian_and_strictly_aligned_cores(tmp_path, target):
    exported = write_c(ikrt.Model(oracle.random_model(features=21)), tmp_path, "m", updatable=True)
    slots, expected = np.full((24, 2048), 0xFF, np.uint8), []
    for i, slot in enumerate(slots):
        fixed = oracle.random_model(i, oracle.LAYOUTS[i % 3], 19, spare_inputs=2, whole=i % 4 < 2)
        content, row = ikrt.Model(fixed).to_bytes(), np.arange(0, 210, 10, dtype=np.uint8)
        slot[:22] = [*row, 24 + i % 8]
        slot[24 + i % 8 :][: len(content)] = np.frombuffer(content, np.uint8)
        expected.append([0, oracle.scores(fixed, oracle.encode(fixed, row[None]))[0]])
    body = """const uint8_t *slot = x;
        out[0] = m_open(&model, slot + slot[21], 2000);
        m_blob_score_u8(&model, x, &work, out + 1)"""
    run = emulate(exported, target, body, slots, 2)
    assert run.results.tolist() == expected
    assert target != "cortex-m4" or run.stack_bytes <= 128
