"""Compares prebuilt code with source builds on any vendor's GPU: `make test-gpu`.

`__main__` leads the run, `parts` says what is compared, and `report` writes the result.
Only `tasks` calls the driver, in the processes that `children` starts. With the code
compiled ahead, a run needs no package but NumPy, pyopencl and packaging.
"""
