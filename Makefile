PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/pip

.PHONY: install demo support-demo test lint docs figures
install: .venv/.core
demo: .venv/.local
	$(BIN)/pawl demo
support-demo: .venv/.local
	$(BIN)/pawl support demo
test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4
lint: .venv/.dev .venv/.local
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
docs: .venv/.dev
	$(BIN)/python scripts/write_references.py
figures: .venv/.dev
	$(BIN)/pytest -q -s -m "" benchmarks/speed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Pawlwork needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a minute or two, once."
	$(PIP) install -q -c constraints.txt -e '.[knowledge,cluster]'
	@touch $@

.venv/.local .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; this takes a minute or two, once."
	$(PIP) install -q -c constraints.txt -e '.[knowledge,cluster,$*]'
	@touch $@
