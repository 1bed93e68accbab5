PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test docs bench gpu clean

demo: .venv/installed
	$(BIN)/covary demo --report covary-demo.html

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

docs: .venv/installed
	$(INSTALL) --editable ".[docs]"
	$(BIN)/mkdocs build

# The peers are for benchmarks alone. Their own requirements are left out, since only small parts are used.
bench: .venv/installed-dev
	$(INSTALL) --no-deps --target .venv/peers --upgrade --requirement benchmarks/peers.txt
	PYTHONPATH=.venv/peers $(BIN)/python benchmarks/run.py

gpu: .venv/installed-dev
	$(INSTALL) --editable ".[gpu]" widestats
	$(BIN)/pytest tests/screening/test_gpu.py
	$(BIN)/python benchmarks/gpu.py

# Numba's cache does not notice an edit to a helper in another file.
clean:
	find src -name '*.nb[ic]' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@
