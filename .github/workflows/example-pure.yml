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
    # Its ocloc knows each of Intel's default targets. That of Ubuntu 24.04 is too old.
    container: debian:forky
    steps:
      # ocloc's own compiler comes with the driver, intel-opencl-icd.
      - run: apt-get update && apt-get install -y git intel-ocloc intel-opencl-icd python3-venv
      - uses: actions/checkout@v7
      - run: python3 -m venv /opt/venv && echo /opt/venv/bin >> "$GITHUB_PATH"
      - name: Install the plugin, AMD's libraries and the project's build requirements
        run: |
          git clone "$PLUGIN_REPOSITORY" /opt/plugin
          git -C /opt/plugin checkout "$PLUGIN_COMMIT"
          pip install "setuptools-clkernels[nvidia] @ git+$PLUGIN_REPOSITORY@$PLUGIN_COMMIT"
          pip install "$(python /opt/plugin/scripts/build_rocm_wheel.py --into /opt/wheels)"
          pip install build "setuptools>=77"
      # This writes the plugin's URL into the example. Your project has it, or needs none.
      - run: cd "$PROJECT" && clkernels init
      - run: python -m build --no-isolation --outdir dist "$PROJECT"
        env:
          CLKERNELS_TARGETS: spirv,nvidia,amd,intel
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
