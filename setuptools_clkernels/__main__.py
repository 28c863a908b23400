"""`python -m setuptools_clkernels` is `clkernels`."""

from .cli import main

raise SystemExit(main())
