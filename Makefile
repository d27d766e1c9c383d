# Thin calls of `python -m training.STAGE`. Each target creates .venv when it is missing.
PYTHON ?= python3
RECIPE ?= python-vibe-0.5b
RUN ?= adapters/$(RECIPE)
ARGS ?=

BIN := .venv/bin
EXTRAS := embedded,cuda,mlx,search,dev

.PHONY: demo test lint data train train-everyday export eval publish bench doctor install

demo: install
	@$(BIN)/python -m training.demo $(ARGS)

test: install
	$(BIN)/python -m pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

data: install
	$(BIN)/python -m training.collect --if-any --out data/traces.jsonl
	$(BIN)/python -m training.train.data $(RECIPE) $(ARGS)

train: install
	$(BIN)/python -m training.train $(RECIPE) $(ARGS)

train-everyday: install
	$(BIN)/python -m training.train python-vibe-8b $(ARGS)

export: install
	$(BIN)/python -m training.export $(RUN) $(ARGS)

eval: install
	$(BIN)/python -m training.evaluate --model $(RUN)/export $(ARGS)

# The latest run, unless RECIPE or RUN names one.
publish: install
	$(BIN)/python -m training.publish $(if $(filter-out file,$(origin RECIPE) $(origin RUN)),$(RUN)) $(ARGS)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

doctor: install
	@$(BIN)/python -m training.doctor $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("python-vibe needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing. llama-cpp-python is compiled the first time, which takes up to ten minutes."
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
