# Every target sets up .venv by itself. It needs Python 3.11 or later and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell find ikrt firmware_sim -name '*.pyx' -o -name '*.px[di]' -o -name '*.[ch]')
# Tests and benchmarks set their own threads.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test bench lint check-wheel clean

demo: .venv/built
	$(BIN)/ikrt demo

test: .venv/built .venv/dev
	$(ONE_THREAD) $(BIN)/pytest -n auto --dist loadfile $(ARGS)

# The two OpenBLAS variables, where they are set, would tie the peers to an older kernel.
bench: .venv/built .venv/dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest -q benchmarks $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check

check-wheel: .venv/dev
	bash .ci/check-wheel

clean:
	rm -rf .venv build dist ikrt.egg-info
	find ikrt firmware_sim -name '*.so' -delete

.venv/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	touch $@

.venv/built: .venv/pip pyproject.toml setup.py $(COMPILED)
	$(BIN)/pip install --quiet --editable '.[sim]'
	touch $@

.venv/dev: .venv/pip pyproject.toml
	$(BIN)/pip install --quiet --group dev
	touch $@
