name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # a release waits for these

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
      - uses: actions/checkout@v7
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
        python: ["3.10", "3.14"]
        pyopencl: [pyopencl]
        include:
          # The oldest that pyproject.toml allows.
          - { os: ubuntu-24.04, python: "3.10", pyopencl: pyopencl==2025.1 }
          - { os: ubuntu-24.04, python: "3.15", pyopencl: pyopencl }
          # Of GitHub's Macs, only this one has an OpenCL device.
          - { os: macos-15-intel, python: "3.13", pyopencl: pyopencl }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
          allow-prereleases: true
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd spirv-tools
      - run: python -m pip install --upgrade "pip>=25.1"
      - run: python -m pip install -e ".[all]" --group test "${{ matrix.pyopencl }}"
      # On Windows this takes Intel's CPU driver from PyPI.
      - run: python -m tests.drivers
      - name: A kernel runs, where there is a device
        if: matrix.os != 'macos-latest'
        run: python -m pytest tests/test_drivers.py::test_a_kernel_runs
        env:
          CLKERNELS_TEST_AT_LEAST: "1"
      - run: python -m pytest -n auto --dist worksteal
        env:
          # Tests that need another driver skip here. Those of the compilers must run.
          CLKERNELS_TEST_AT_LEAST: "200"
