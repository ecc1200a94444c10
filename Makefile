PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-code test-scripts test-browser benchmark

run: .venv/installed
	$(BIN)/uqcxr serve

# The two halves run side by side, so torch gets one thread.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(MAKE) -j2 test-code test-browser

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

test-scripts: node_modules/.package-lock.json
	npm test

test-code: .venv/installed-dev test-scripts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -m "not browser"

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt tests/requirements.txt | $(BIN)/python
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/installed
