"""Compiles late defines, which are macros whose values are given at load time.

- `slots` finds the places where a program sets its late defines, and chooses which of them
  can stay open. An "open" late define is one whose value is not compiled into the code.
- `calls` turns each open late define into a function call.
- `arithmetic` finds floating-point operations whose results that call could change. It uses
  `instructions` to read LLVM IR.

The loader's part, which writes the values into the code, is in `runtime/late.py`. For
Intel's GPUs, `compilers/intel/late_values.py` checks that this is enough.

May import: runtime.
"""
