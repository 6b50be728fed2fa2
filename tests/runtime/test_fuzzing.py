"""A short, seeded run of fuzz_blob.c. IKRT_FUZZ_RUNS=10000000 makes it a long one."""

import os
from itertools import product
from pathlib import Path

import pytest

from ikrt.export.runtime_files import FOLDER
from ikrt.runtime.cpu import AVX2
from ikrt.tables import blob
from ikrt.tables.encoder import Kind
from tests.export.rig import run
from tests.runtime import oracle

RUNS = int(os.environ.get("IKRT_FUZZ_RUNS", "20000"))


def seed_models():
    for seed, (layout, switch) in enumerate(product(oracle.LAYOUTS, [False, True])):
        options = {"whole": switch, "open_ends": switch, "spare_inputs": seed % 3}
        yield oracle.random_model(seed, layout, 4, 1 + 2 * switch, **options)
        yield oracle.random_model(seed, layout, 1, kinds=[Kind.AFFINE], whole=switch)
        yield oracle.random_image_model(seed, layout, 4, size=(12, 16), detector=switch)
    for layout in oracle.LAYOUTS[:2]:  # enough features for the unrolled loops
        yield oracle.random_model(0, layout, 21, kinds=[Kind.IDENTITY])


@pytest.mark.parametrize("kernels", ["-DIKRT_PLAIN_C", *["-mavx2"] * bool(AVX2)])
def test_no_blob_makes_the_runtime_misbehave(tmp_path, kernels):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for i, model in enumerate(seed_models()):
        (corpus / f"{i}.bin").write_bytes(blob.to_bytes(model))
    sanitizers = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = [Path(__file__).with_name("fuzz_blob.c"), *sorted(FOLDER.glob("*.c"))]
    run(
        "clang", "-g", "-O1", kernels, *sanitizers, f"-I{FOLDER}", *sources, "-o", tmp_path / "fuzz"
    )
    limits = [f"-runs={RUNS}", "-seed=1", "-max_len=640", "-timeout=20"]
    run(tmp_path / "fuzz", *limits, corpus, cwd=tmp_path)
    assert len(list(corpus.iterdir())) > 2 * (i + 1)  # it found new paths, so it did run
