"""Errors, checks, limits, specs, text and files: what every other layer uses."""
