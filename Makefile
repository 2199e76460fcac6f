PYTHON ?= python3
BIN := .venv/bin

.PHONY: run quick test test-gpu lint

run: .venv/core
	$(BIN)/toolkit recipe ulmfit --sizes 50..300

quick: .venv/core
	$(BIN)/toolkit recipe quick

# The tests' models are too small to keep two threads busy.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# With the Python at hand, and so without a network.
test-gpu:
	$(PYTHON) -m pytest -m gpu tests/test_gpu.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/hadolint Dockerfile

# Without the extras, as fastText needs a C++ compiler.
.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[all,dev]"
	touch .venv/core $@
