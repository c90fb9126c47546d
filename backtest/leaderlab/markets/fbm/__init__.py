"""Fractional Brownian motion: single paths, and numbered paths drawn sixteen at a time."""
