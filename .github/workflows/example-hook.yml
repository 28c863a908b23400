# A template for a package that declares its kernels, and builds wheels with cibuildwheel.
# The build hook puts code for NVIDIA, AMD and Intel GPUs into each wheel, and needs no GPU.
name: example, hook

on:
  push:
    tags: ["example-hook-v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # In your copy, give the plugin's repository and commit, and "." for the project.
  PLUGIN_URL: git+${{ github.server_url }}/${{ github.repository }}@${{ github.sha }}
  PROJECT: example_project
  CLKERNELS_STRICT: "1"

jobs:
  # Intel's compiler is available only on Linux, so one job there compiles for all systems.
  bundle:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install "setuptools-clkernels[all] @ $PLUGIN_URL"
      - run: clkernels build "$PROJECT" --bundle prebuilt/offline.zip
      - uses: actions/upload-artifact@v7
        with:
          name: prebuilt
          path: prebuilt

  wheels:
    needs: bundle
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
          python-version: "3.13"
      - uses: actions/download-artifact@v8
        with:
          name: prebuilt
          path: example_project/prebuilt # in your copy, just `prebuilt`
      - run: pip install cibuildwheel
      # This writes the plugin's URL into the example. Your project has it, so leave this out.
      - run: pip install "setuptools-clkernels @ $PLUGIN_URL" && cd "$PROJECT" && clkernels init
      - run: cibuildwheel "$PROJECT" --output-dir wheelhouse
        env:
          # What the bundle has is not compiled again. The wheel for macOS gets none of it.
          CLKERNELS_BUNDLES: prebuilt/*.zip
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse

  upload:
    needs: wheels
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      # For a package of your own, use pypa/gh-action-pypi-publish here.
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
