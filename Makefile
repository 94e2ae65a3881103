PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint soak bench docs

run: .venv/has-app
	$(BIN)/sidlab app

test: .venv/has-test
	$(BIN)/python -m compileall -q sidlab
	$(BIN)/pytest --numprocesses 2

soak: .venv/has-test
	$(BIN)/pytest -m soak

bench: .venv/has-test
	$(BIN)/python -m benchmarks

docs: .venv/has-app
	$(BIN)/python docs/generate_api.py

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-app: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[neural]'
	touch $@

.venv/has-%: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
