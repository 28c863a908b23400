# A template for an existing package. Its wheels are built as before. One more job then adds
# code for NVIDIA, AMD and Intel GPUs to the wheels of all systems, and needs no GPU.
name: example, add

on:
  push:
    tags: ["example-add-v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # In your copy, give the plugin's repository and commit, and "." for the project.
  PLUGIN_URL: git+${{ github.server_url }}/${{ github.repository }}@${{ github.sha }}
  PROJECT: example_project

jobs:
  # This stands for the job that you already have. Keep your own.
  wheels:
    strategy:
      matrix:
        os: [ubuntu-24.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install cibuildwheel "setuptools-clkernels @ $PLUGIN_URL"
      - run: cd "$PROJECT" && clkernels init
      - run: cibuildwheel "$PROJECT" --output-dir dist
        env:
          CLKERNELS_TARGETS: none # so that the example's wheels have no code yet
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.os }}
          path: dist

  add:
    needs: wheels
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - name: Install an OpenCL driver, the plugin, and the wheel for this system
        run: |
          sudo apt-get update && sudo apt-get install -y pocl-opencl-icd
          pip install "setuptools-clkernels[all] @ $PLUGIN_URL" pytest
          pip install dist/*manylinux*x86_64.whl
      # The tests run once for each group of GPUs. They may fail then, and that does no harm.
      - name: Add the prebuilt code
        run: >-
          cd "$PROJECT" &&
          clkernels add "$GITHUB_WORKSPACE"/dist/*.whl --into "$GITHUB_WORKSPACE/wheelhouse"
          --as all --allow-failure -- pytest tests
      - uses: actions/upload-artifact@v7
        with:
          name: wheelhouse
          path: wheelhouse

  upload:
    needs: add
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: wheelhouse
          path: wheelhouse
      # For a package of your own, use pypa/gh-action-pypi-publish here.
      - run: gh release create "$GITHUB_REF_NAME" wheelhouse/*.whl --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
