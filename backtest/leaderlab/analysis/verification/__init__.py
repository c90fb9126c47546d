"""The theorems and the adversaries, run as experiments on real learners."""
