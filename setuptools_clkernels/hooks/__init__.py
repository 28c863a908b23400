"""Thin adapters from build back ends and pytest to the core."""
