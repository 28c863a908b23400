"""Turns declarations, recordings and generators into self-contained programs.

May import: runtime, late_defines, config.
"""
