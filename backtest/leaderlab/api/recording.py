"""The command-line words that repeat a result. They are None where something exists only in Python."""

from collections.abc import Mapping

from leaderlab.core.specs import NAMED
from leaderlab.experts import POOLS, Expert, pool_size
from leaderlab.markets import provenance
from leaderlab.markets.extras import Extras

Words = list[str] | None


def options(**values: object) -> list[str]:
    """Those that are set. True is a flag."""
    named = ((f"--{key.replace('_', '-')}", value) for key, value in values.items() if value)
    return [name if value is True else f"{name}={value}" for name, value in named]


def with_luck(command: str | None, trials: int | None, seed: int = 0, luck: bool = False) -> str | None:
    return command and " ".join([command, *options(luck=luck, trials=trials, seed=seed)])


def rates(given: float | Mapping[str, float]) -> object:
    return ",".join(f"{name}={rate}" for name, rate in given.items()) if isinstance(given, Mapping) else given


def expert_options(experts: Mapping[str, Expert], pool: str | None) -> Words:
    known = pool or ("pair" if tuple(experts) == POOLS["pair"] else None)
    listed = [expert.argument for expert in list(experts.values())[pool_size(known) :]]
    if None in listed or any(name != each.spec for name, each in experts.items()):
        return None
    return [*options(pool=pool), *(f"--expert={argument}" for argument in listed)]


def strategy_options(strategies: Mapping[str, Expert]) -> Words:
    words = []
    for name, each in strategies.items():
        if (argument := each.argument) is None or NAMED in argument:
            return None
        is_own_name = name == (argument.rpartition(":")[2] if each.file_spec else argument)
        words.append(f"--strategy={argument}" + f"{NAMED}{name}" * (not is_own_name))
    return words


def reading_options(extras: Extras, allow_lookahead: bool) -> Words:
    files = {name: provenance.file_of(series) for name, series in extras.series.items()}
    words = [f"--with={name}={file}" for name, file in files.items()]
    words += [f"--same-bar={name}" for name in extras.same_bar] + options(allow_lookahead=bool(allow_lookahead))
    return None if None in files.values() else words


def joined(*parts: Words) -> Words:
    return None if None in parts else [word for part in parts for word in part or ()]
