name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Lints, and tests with every driver and compiler. Here a skip is a failure.
  everything:
    runs-on: ubuntu-24.04
    container:
      image: python:3.13-bookworm
      options: --privileged # the vendors' runtimes run in namespaces of their own
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-latest, macos-latest]
        python: ["3.10", "3.13"]
        pyopencl: [pyopencl]
        # The oldest that pyproject.toml allows.
        include: [{ os: ubuntu-24.04, python: "3.10", pyopencl: pyopencl==2025.1 }]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd spirv-tools
      - run: python -m pip install --upgrade "pip>=25.1"
      - run: python -m pip install -e ".[nvidia]" --group test "${{ matrix.pyopencl }}"
      - run: python -m tests.drivers
      - run: python -m pytest -n auto --dist worksteal
        env:
          # Tests that need a driver skip here. Those of the compilers must run.
          CLKERNELS_TEST_AT_LEAST: "200"
