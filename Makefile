PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# The tests' models are too small to keep two threads busy.
PYTEST = OMP_NUM_THREADS=1 $(1)/pytest --numprocesses 2 --dist loadfile

.PHONY: run quick test test-versions test-highest test-lowest-direct test-gpu lint constraints

run: .venv/core
	$(BIN)/toolkit recipe ulmfit --sizes 50..300

quick: .venv/core
	$(BIN)/toolkit recipe quick

test: .venv/installed
	$(call PYTEST,$(BIN))

# The newest versions that pyproject.toml allows, and then the lowest. fastai's torchvision is
# named, or its newest version would bring the newest torch.
test-versions: test-highest test-lowest-direct

test-highest test-lowest-direct: test-%: .venv/installed
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .venv/$*
	$(BIN)/uv pip install --quiet --python .venv/$* --resolution $* --editable ".[all,dev]" \
		"torchvision>=0.26"
	$(call PYTEST,.venv/$*/bin)

# Pins what has just passed. torch's CUDA libraries are left to torch, as they vary with its build.
# soupsieve is left out too, as its newest version refuses Debian 12's Python.
constraints: test-highest
	$(BIN)/uv pip freeze --python .venv/highest --exclude-editable \
		| grep -Ev '^(nvidia-|cuda-|triton=|soupsieve=)' > constraints.txt

# With the Python at hand, and so without a network.
test-gpu:
	$(PYTHON) -m pytest -m gpu tests/test_gpu.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/hadolint Dockerfile

# Without the extras, as fastText needs a C++ compiler.
.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[all,dev]"
	touch .venv/core $@
