"""Results to figures to PDF."""
