"""The one loop that plays a learner, its tally, and the games."""
