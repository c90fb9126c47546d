"""Very many rules, each in an account of its own: a rule in each lane, and a block of lanes at a time."""
