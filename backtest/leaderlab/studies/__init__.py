"""Monte Carlo studies over many paths."""
