"""List the learners, experts, portfolio strategies, pools and losses, with their parameters."""

import argparse
from typing import Any

from leaderlab.core import outputs
from leaderlab.core.text import columns


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the lists as JSON")


def run(options: argparse.Namespace) -> int:
    from leaderlab.engine.forecasts import LOSSES
    from leaderlab.experts import EXPERTS, POOLS
    from leaderlab.experts.portfolios import STRATEGIES
    from leaderlab.learners import LEARNERS

    kinds: dict[str, Any] = {"learners": LEARNERS, "experts": EXPERTS, "strategies": STRATEGIES, "losses": LOSSES}
    lists = {kind: {name: _described(rule) for name, rule in rules.items()} for kind, rules in kinds.items()}
    if options.json:
        print(outputs.json_text({**lists, "pools": POOLS}), end="")
        return 0
    rows: list[tuple[str, str]] = []
    for kind, entries in lists.items():
        rows.append((kind.capitalize(), ""))
        for name, entry in entries.items():
            rows.append((f"  {name}", entry["description"]))
            for key, parameter in entry["parameters"].items():
                default = "" if parameter["default"] is None else f"={parameter['default']:g}"
                rows.append((f"    {key}{default}", f"  {parameter['meaning']}"))
        rows.append(("", ""))
    rows.append(("Pools", ""))
    rows += [("" if place else f"  {name}", spec) for name, specs in POOLS.items() for place, spec in enumerate(specs)]
    print(columns(rows, left=2))
    print("\nWrite a spec as fpl:mu=0.5. trend:lookback=20,60 is a grid, and opposite:SPEC an expert's reverse.")
    return 0


def _described(rule: Any) -> dict[str, Any]:
    parameters = {key: {"default": each.default, "meaning": each.meaning} for key, each in rule.parameters.items()}
    return {"description": rule.__doc__.splitlines()[0], "parameters": parameters}
