PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-code test-browser benchmark

run: .venv/installed
	$(BIN)/uqcxr serve

# The two halves run side by side, so torch gets one thread.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(MAKE) -j2 test-code test-browser

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

test-code: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -m "not browser"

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
