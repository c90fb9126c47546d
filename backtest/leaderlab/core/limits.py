"""The largest inputs accepted. docs/reference/outputs.md states them for users."""

MAX_STEPS = 20_000_000
MAX_EXPERTS = 10_000
MAX_RULES = 500_000  # in a grid, and in a sweep
MAX_SWEPT_CELLS = 5_000_000_000  # rules × prices
MAX_CELLS = 100_000_000  # steps × experts
MAX_QUADRATIC_STEPS = 10_000  # fbm's Hosking and Cholesky methods
MAX_TITLE = 200  # characters
MAX_TRIALS = 100_000
MAX_STUDY_STEPS = 1_000_000  # also for one path of a study, and for a regime
MAX_STUDY_CELLS = 500  # Hurst values × learners × fees
MAX_STUDY_ROWS = 20_000_000  # cells × paths
