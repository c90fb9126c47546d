"""The errors that leaderlab raises on purpose."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class LookAheadError(InputError):
    """An expert's position depends on prices that come after it."""


class ContractError(AssertionError):
    """A learner broke a promise that every learner must keep."""


class LedgerError(RuntimeError):
    """vectorbt's books disagree with ours, so the result cannot be trusted."""
