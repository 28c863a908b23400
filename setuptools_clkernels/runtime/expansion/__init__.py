"""Writes a program's headers into its text.

The build does this for every program. The loader needs it only in a checkout, and for a
declared kernel with `#include MACRO`, so no other wheel holds this folder.
"""
