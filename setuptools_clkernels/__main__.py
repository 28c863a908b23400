"""Runs the `clkernels` command, as `python -m setuptools_clkernels`."""

from .cli import main

raise SystemExit(main())
