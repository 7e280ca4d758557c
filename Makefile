PYTHON ?= python3
BIN := .venv/bin
# The tests start pytest hundreds of times, and each start would compile everything anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: examples quick test lint docs bench programs base-image

examples: .venv/.examples
	.ci/system-packages examples
	$(BIN)/pytest -n 16 example_suites/ --junitxml=build/examples.xml $(ARGS)

quick: .venv/.dev
	$(BIN)/pytest -n 3 -m "not slow" $(ARGS)

test: .venv/.dev programs
	$(BIN)/pytest -n 4 --maxschedchunk=1 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m tools.reference

bench: .venv/.dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

programs:
	.ci/system-packages tests

# The first Docker test would make it too, while the other workers waited.
base-image: .venv/.dev programs
	-$(BIN)/python -c 'from tests.support.images import base_image; base_image()'

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.examples: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
