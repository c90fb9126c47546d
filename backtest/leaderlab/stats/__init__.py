"""Risk, calendars, significance and the Hurst estimate, on plain arrays."""
