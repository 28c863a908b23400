# Each target sets up what it needs under .env/, and needs only Python and make.
PYTHON ?= python3
ENV := .env/tools
BIN := $(ENV)/bin

.PHONY: demo test lint benchmarks check-cibuildwheel check-windows

demo: $(ENV)/demo-ready
	$(BIN)/python scripts/demo.py

test: $(ENV)/ready
	$(BIN)/python -m tests.drivers
	$(BIN)/python -m pytest -n auto --dist worksteal $(PYTEST_ARGS)

lint: $(ENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(ENV)/demo-ready
	$(BIN)/python -m benchmarks $(NAMES)

check-cibuildwheel: $(ENV)/ready
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/check_cibuildwheel.sh

check-windows: $(ENV)/ready
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/check_windows.sh

$(ENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(ENV)
	$(BIN)/python -m pip install -qq --upgrade "pip>=25.1"
	$(BIN)/python -m pip install -qq -e ".[nvidia]" "setuptools>=77" build
	touch $@

$(ENV)/demo-ready: $(ENV)/installed
	$(BIN)/python scripts/ensure_driver.py
	touch $@

$(ENV)/ready: $(ENV)/installed
	$(BIN)/python -m pip install -qq --group test --group lint
	touch $@
