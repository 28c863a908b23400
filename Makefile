# Each target sets up what it needs under .env/, and needs only Python and make.
PYTHON ?= python3
# Two environments: the demo needs far less than the tests.
DEMO := .env/demo
TOOLS := .env/tools
WITH_DRIVER := DRIVERS_FOLDER=.env/drivers $(DEMO)/bin/python example_project/tests/with_driver.py
CHECKS := check-cibuildwheel check-dockerfile check-windows check-workflows

.PHONY: demo quick test test-gpu test-runtimes test-windows lint benchmarks held-out pyopencl-pack $(CHECKS)
.PRECIOUS: .env/%/installed

demo: $(DEMO)/installed
	$(WITH_DRIVER) $(DEMO)/bin/python scripts/demo.py

benchmarks: $(DEMO)/installed
	$(DEMO)/bin/python -m pip install -qq --group applications
	$(WITH_DRIVER) $(DEMO)/bin/python -m benchmarks $(NAMES)

held-out: .env/held-out/installed
	$(<D)/bin/python -m pip install -qq --group held-out
	$(<D)/bin/python -m benchmarks held_out

# The ready pack. Its texts follow pyopencl's release, so it takes that version.
pyopencl-pack: $(DEMO)/installed
	$(DEMO)/bin/python -m pip install -qq mako
	$(WITH_DRIVER) $(DEMO)/bin/clkernels pack --name pyopencl_nvidia_pack --into dist --as nvidia \
	  --version $$($(DEMO)/bin/python -c "import pyopencl; print(pyopencl.VERSION_TEXT)") \
	  -- $(DEMO)/bin/python scripts/use_pyopencl.py
	test -z "$$(find dist -name 'pyopencl_nvidia_pack-*' -size +29296k)"  # under 30 MB

test: $(TOOLS)/ready
	$(TOOLS)/bin/python -m tests.drivers
	@# Tests start thousands of processes, which may be told not to write bytecode.
	$(TOOLS)/bin/python -m compileall -q setuptools_clkernels benchmarks tests
	$(TOOLS)/bin/python -m pytest -n auto --dist worksteal $(PYTEST_ARGS)

# What needs few processes, and the README's example for the whole way through.
QUICK := tests/config tests/inspection tests/runtime/expansion tests/runtime/test_fit.py \
  tests/compilers/test_nvidia_edits.py tests/compilers/test_nvidia_compiler.py \
  tests/compilers/test_spirv_corrections.py tests/test_docs.py::test_the_tutorial[README]
quick:
	$(MAKE) test PYTEST_ARGS="-q $(QUICK)"

# On this machine's own driver. PYOPENCL_CTX chooses among several GPUs.
test-gpu: $(DEMO)/installed
	$(DEMO)/bin/python -m tests.any_gpu $(GPU_ARGS)

# On Debian, as root or with user namespaces.
test-runtimes: $(TOOLS)/ready
	$(TOOLS)/bin/python -m tests.runtimes
	CLKERNELS_TEST_EXHAUSTIVE=1 $(TOOLS)/bin/python -m pytest -n auto tests/runtimes

# With Windows Python under Wine. See scripts/wine.sh.
WINDOWS ?= tests/runtime tests/recorder tests/packs tests/adding/test_add.py tests/hooks tests/cli/test_init.py tests/test_drivers.py \
  tests/test_docs.py::test_the_tutorial
test-windows: $(TOOLS)/ready
	scripts/wine.sh -m pytest -n auto --dist worksteal $(PYTEST_ARGS) $(WINDOWS)

lint: $(TOOLS)/ready
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	for platform in linux win32 darwin; do $(TOOLS)/bin/mypy --platform $$platform || exit; done
	$(TOOLS)/bin/shellcheck -x .ci/run scripts/*.sh

$(CHECKS): check-%: $(TOOLS)/ready
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" scripts/check_$*.sh

.env/%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -qq --upgrade "pip>=25.1"
	$(@D)/bin/python -m pip install -qq -e ".[all]" "setuptools>=77" build
	touch $@

$(TOOLS)/ready: $(TOOLS)/installed
	$(TOOLS)/bin/python -m pip install -qq --group test --group lint
	touch $@
