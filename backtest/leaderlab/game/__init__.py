"""The one loop that plays a learner against gains, and the games built on it."""
