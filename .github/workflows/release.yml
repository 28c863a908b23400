# Publishes a tag such as v0.4.0 to PyPI, by trusted publishing, and attaches the ready pack
# for pyopencl to a GitHub release. See CONTRIBUTING.md.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install build twine
      - run: python -m build && twine check --strict dist/*
      - name: The tag is the version, and the changelog has it
        run: |
          version=${GITHUB_REF_NAME#v}
          test -f "dist/setuptools_clkernels-$version.tar.gz"
          grep -Fx "## $version" CHANGELOG.md
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist

  pyopencl-pack:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    needs: build
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: make pyopencl-pack
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." dist/*.whl
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
