# A template for a pure Python package, which is the usual case. It makes an sdist and one
# py3-none-any wheel, with code for three GPU vendors, on a runner that has no GPU.
name: example, pure

on:
  push:
    tags: ["example-v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  # In your copy, give the plugin's repository and commit, and "." for the project.
  PLUGIN_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
  PLUGIN_COMMIT: ${{ github.sha }}
  PROJECT: example_project

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Install the plugin and the project's build requirements
        run: >-
          pip install "setuptools-clkernels[all] @ git+$PLUGIN_REPOSITORY@$PLUGIN_COMMIT"
          build "setuptools>=77"
      # This writes the plugin's URL into the example. Your project has it, or needs none.
      - run: cd "$PROJECT" && clkernels init
      - run: python -m build --no-isolation --outdir dist "$PROJECT"
        env:
          CLKERNELS_TARGETS: all
          CLKERNELS_STRICT: "1"
      - name: Fail unless the plugin ran
        run: clkernels inspect dist/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist

  upload:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      # For a package of your own, use pypa/gh-action-pypi-publish here.
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
