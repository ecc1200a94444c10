PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test benchmark

run: .venv/installed
	$(BIN)/uqcxr serve

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt tests/requirements.txt | $(BIN)/python
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/installed
