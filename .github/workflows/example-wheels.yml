# A template for a package with an extension module or `host` code: wheels for three
# systems, with code for three GPU vendors. A pure package needs only example-pure.yml.
name: example, wheels

on:
  push:
    tags: ["example-wheels-v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # One Linux job compiles for every vendor. Offline code does not depend on the OS.
  bundle:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      # In a package of your own, give the plugin's URL, as example-pure.yml does.
      - run: pip install ".[all]"
      - run: >-
          clkernels build example_project --targets all
          --bundle example_project/prebuilt/offline.zip
        env:
          CLKERNELS_STRICT: "1"
      - uses: actions/upload-artifact@v7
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
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v8
        with:
          name: prebuilt
          path: example_project/prebuilt
      - run: pip install cibuildwheel
      - run: cibuildwheel example_project --output-dir wheelhouse
        env:
          # What the bundle has needs no compiler here. The wheel for macOS gets none of it.
          CLKERNELS_BUNDLES: prebuilt/*.zip
          CLKERNELS_TARGETS: all
          CLKERNELS_STRICT: "1"
          # The plugin comes from this checkout, and never by name from an index. In a
          # package of your own, give its URL in build-system.requires instead.
          CIBW_BEFORE_BUILD: pip install "setuptools>=77" "{project}"
          CIBW_BUILD_FRONTEND: "build; args: --no-isolation --skip-dependency-check"
      - uses: actions/upload-artifact@v7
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
      - uses: actions/download-artifact@v8
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      # For a package of your own, use pypa/gh-action-pypi-publish here.
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
