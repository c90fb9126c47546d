"""The errors that leaderlab raises on purpose."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy.

    >>> import leaderlab as ll
    >>> try:
    ...     ll.backtest([100])
    ... except ll.InputError as error:
    ...     print(error)
    A backtest needs at least two prices, and there is one. Pass more.
    """


class LookAheadError(InputError):
    """An expert's position depends on prices that come after it.

    >>> import leaderlab as ll
    >>> try:
    ...     ll.backtest(ll.simulate(steps=99, seed=1), lambda prices: prices.diff().shift(-1).fillna(0))
    ... except ll.LookAheadError:
    ...     print("refused")
    refused
    """


class ContractError(AssertionError):
    """A learner broke a promise that every learner must keep. `check_learner` raises it.

    >>> import leaderlab as ll
    >>> class Greedy(ll.Learner):
    ...     def start(self, experts): return []
    ...     def decide(self, state, experts): return [1.0] * experts
    ...     def update(self, state, weights, gains, own_gain): pass
    >>> try:
    ...     ll.check_learner(Greedy)
    ... except ll.ContractError as error:
    ...     print(str(error).split(". ")[-1])
    It must give 5 non-negative weights that sum to 1.
    """


class LedgerError(RuntimeError):
    """vectorbt's books disagree with ours, so the result cannot be trusted.

    >>> import leaderlab as ll
    >>> try:
    ...     books = ll.backtest([100, 102, 101], "hold").portfolio()
    ... except ll.LedgerError as error:
    ...     print("Do not use this result:", error)
    """
