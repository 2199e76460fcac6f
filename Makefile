PYTHON ?= python3
BIN := .venv/bin

.PHONY: run quick test lint

run: .venv/installed
	$(BIN)/toolkit recipe ulmfit --sizes 50..300

quick: .venv/installed
	$(BIN)/toolkit recipe quick

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[all,dev]"
	touch $@
