"""Where prices come from: fractional Brownian motion and price files."""
