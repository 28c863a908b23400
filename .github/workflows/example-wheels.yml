# A template for authors: wheels for three systems, with code for three GPU vendors,
# from runners that have no GPU.
name: example wheels

on:
  push:
    tags: ["example-v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # One Linux job compiles for every vendor. Offline code does not depend on the OS.
  bundle:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: rocm
          create-args: -c conda-forge rocm-device-libs=6.4.3
      - run: sudo apt-get update && sudo apt-get install -y intel-opencl-icd
      - run: pip install ".[nvidia]"
      - run: >-
          CLKERNELS_ROCM_DEVICE_LIBS="$MAMBA_ROOT_PREFIX/envs/rocm"
          clkernels build example_project --targets spirv,nvidia,amd,intel
          --bundle example_project/prebuilt/offline.zip
        env:
          CLKERNELS_STRICT: "1"
      - run: pip wheel --no-deps --wheel-dir example_project/prebuilt .
      - uses: actions/upload-artifact@v4
        with:
          name: prebuilt
          path: example_project/prebuilt

  wheels:
    needs: bundle
    strategy:
      matrix:
        os: [ubuntu-24.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: prebuilt
          path: example_project/prebuilt
      - run: pip install cibuildwheel
      - run: cibuildwheel example_project --output-dir wheelhouse
        env:
          # What the bundle has needs no compiler here: macOS has none for NVIDIA.
          CLKERNELS_BUNDLES: prebuilt/*.zip
          CLKERNELS_TARGETS: spirv,nvidia,amd,intel
          CLKERNELS_STRICT: "1"
          # The plugin is not on PyPI, so pip finds its wheel in this folder.
          PIP_FIND_LINKS: ${{ github.workspace }}/example_project/prebuilt
          CIBW_ENVIRONMENT_LINUX: PIP_FIND_LINKS=/project/example_project/prebuilt
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  upload:
    needs: wheels
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      # For a package of your own, use pypa/gh-action-pypi-publish here.
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
