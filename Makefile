PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
FRAMEWORKS = torch jax tf paddle ray

.PHONY: demo test suite lowest quick lint fuzz soak benchmark

demo: $(VENV)/.base ## The training recipe, on generated photos or on DATA=folder
	$(BIN)/feedline demo $${DATA:+"$$DATA"}

test: lint suite ## Everything

suite: $(VENV)/.peers ## All tests. Each framework gets a process of its own.
	$(BIN)/python tools/unused_arguments.py --forget
	$(BIN)/pytest -q -n 2 -m "not gpu $(FRAMEWORKS:%=and not %)"
	for framework in $(FRAMEWORKS); do $(BIN)/pytest -q -m "$$framework and not gpu" || exit 1; done
	$(BIN)/python tools/unused_arguments.py

lowest: ## All tests, with the lowest versions that pyproject.toml allows
	mkdir -p $(VENV)-lowest
	$(PYTHON) tools/lowest_versions.py > $(VENV)-lowest/constraints.txt
	$(MAKE) suite VENV=$(VENV)-lowest PIP_OPTIONS="--constraint $(VENV)-lowest/constraints.txt"

quick: $(VENV)/.dev ## The tier for daily work
	$(BIN)/pytest -q -n 2 -m "not slow and not dali and not gpu $(FRAMEWORKS:%=and not %)"

lint: $(VENV)/.peers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build

fuzz: $(VENV)/.dev
	$(BIN)/python tools/fuzz_jpeg.py
	$(BIN)/python tools/fuzz_records.py

soak: $(VENV)/.dev
	$(BIN)/python tools/soak_checker.py
	$(BIN)/python tools/soak_memory.py $${DATA:+"$$DATA"}

benchmark: $(VENV)/.peers ## On generated photos or on DATA=folder
	$(BIN)/python benchmarks/training.py $${DATA:+"$$DATA"}

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(VENV)/.peers: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[dev,peers]"
	touch $@
