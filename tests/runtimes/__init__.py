"""AMD's, Intel's and Mesa's real OpenCL runtimes, started with no GPU.

`python -m tests.runtimes` sets them up. AMD's runs on `hsa_stand_in/`, Intel's in its
own simulation mode, and Mesa's Rusticl on the CPU. Only Rusticl executes kernels.
"""
