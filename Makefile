# Each target installs what it needs into .venv. `make test PYTHON=python3.13 VENV=.venv313` picks another.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow lint docs lessons bench check-install test-oldest

demo: $(VENV)/has-core
	$(BIN)/tinygraph demo --out demo

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

test-slow: $(VENV)/has-test $(VENV)/has-gpt2
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m slow

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	cd build/editable && $(abspath $(BIN))/lint-imports --no-cache ../../pyproject.toml
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict tinygraph models viz app

docs: $(VENV)/has-dev
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict
	$(BIN)/python -m pytest -q -m site tests/test_site.py

lessons: docs
	mkdir -p build/lessons
	cp site/lessons/*.ipynb build/lessons

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/run.py

check-install: $(VENV)/has-dev
	bash .ci/check-install $(abspath $(BIN))

test-oldest: $(VENV)/has-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct -e ".[test]"
	.venv-oldest/bin/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m 'not site'

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".$(if $(filter core,$*),,[$*])"
	touch $@
