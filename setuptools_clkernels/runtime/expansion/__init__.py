"""Writes a program's headers into its text.

The build does this for every program. The loader does it only in a checkout, or for a
declared kernel that uses `#include MACRO`. Other wheels do not contain this folder.
"""
