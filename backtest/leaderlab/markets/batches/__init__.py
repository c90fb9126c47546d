"""fBm paths drawn sixteen at a time, with vector instructions across the paths."""
