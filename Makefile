PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint docs

demo: .venv/demo-installed
	$(BIN)/harness-run demo hf:HuggingFaceTB/SmolLM2-360M-Instruct --judge hf:HuggingFaceTB/SmolLM3-3B

test: .venv/dev-installed
	$(BIN)/pytest -n auto --maxprocesses 4

quick: .venv/quick-installed
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not local_model and not slow" --ignore tests/viewer \
		--ignore tests/runs/test_ray.py --ignore tests/acceptance --ignore tests/test_docs.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed
	$(BIN)/python -m manual
	$(BIN)/python -m harness.specs.schemas registry/schemas

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local]'
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local,ray,tune,dev]' \
		'transformers[serving]'
	touch $@

.venv/quick-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[tune,dev]'
	touch $@
