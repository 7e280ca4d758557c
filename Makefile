PYTHON ?= python3
BIN := .venv/bin

.PHONY: examples test lint bench

examples: .venv/.examples
	$(BIN)/pytest -n 16 example_suites/ --junitxml=build/examples.xml $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 3 --maxschedchunk=4 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.examples: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
