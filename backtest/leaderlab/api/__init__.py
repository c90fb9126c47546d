"""What users call, and the results that they get."""
