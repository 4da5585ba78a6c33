PYTHON ?= python3
BIN := .venv/bin

.PHONY: gpu-check run install test benchmark acceptance

run: .venv/.base
	$(BIN)/aoi serve $(ARGS)

install: .venv/.all

test: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

benchmark: .venv/.all
	$(BIN)/python -m benchmarks.speed $(ARGS)

acceptance: .venv/.all
	$(BIN)/python -m benchmarks.acceptance $(ARGS)

gpu-check: .venv/.base
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.all: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[train,dev]'
	touch $@ .venv/.base
