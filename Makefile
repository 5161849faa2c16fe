PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NVCC ?= nvcc
KERNELS := $(wildcard stream/emitscope/dsp/*.cu)

.PHONY: demo test lint kernels

demo: $(VENV)/.base
	$(BIN)/emitscope demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kernels:
	for kernel in $(KERNELS); do $(NVCC) --cubin --Werror all-warnings -o /dev/null $$kernel || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.base
