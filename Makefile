# Each target sets up what it needs under .env/, and needs only Python and make.
PYTHON ?= python3
# Two environments: the demo's may get a driver, which pyopencl then always sees.
DEMO := .env/demo
TOOLS := .env/tools

.PHONY: demo test lint benchmarks check-cibuildwheel check-windows
.PRECIOUS: .env/%/installed

demo: $(DEMO)/ready
	$(DEMO)/bin/python scripts/demo.py

benchmarks: $(DEMO)/ready
	$(DEMO)/bin/python -m pip install -qq --group benchmarks
	$(DEMO)/bin/python -m benchmarks $(NAMES)

test: $(TOOLS)/ready
	$(TOOLS)/bin/python -m tests.drivers
	$(TOOLS)/bin/python -m pytest -n auto --dist worksteal $(PYTEST_ARGS)

lint: $(TOOLS)/ready
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/mypy

check-cibuildwheel check-windows: check-%: $(TOOLS)/ready
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" scripts/check_$*.sh

.env/%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -qq --upgrade "pip>=25.1"
	$(@D)/bin/python -m pip install -qq -e ".[nvidia]" "setuptools>=77" build
	touch $@

$(DEMO)/ready: $(DEMO)/installed
	$(DEMO)/bin/python scripts/ensure_driver.py
	touch $@

$(TOOLS)/ready: $(TOOLS)/installed
	$(TOOLS)/bin/python -m pip install -qq --group test --group lint
	touch $@
