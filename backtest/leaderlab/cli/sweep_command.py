"""Play every setting of a grid in an account of its own, and see what choosing as you went would have earned."""

import argparse
from typing import cast

from leaderlab.cli import account_options, game_options, output_options, rule_options
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    ranges = "A parameter takes a list or a range, as in --expert crossover:fast=2..100,slow=110..300:5."
    rule_options.add(parser.add_argument_group("rules", ranges), "none")
    rule_options.add_strategies(parser.add_argument_group("or portfolio strategies"))
    parser.add_argument("--learner", action="append", metavar="SPEC", help="chooses among the settings (default: fpl)")
    game_options.add_hold_out(parser)
    terms = account_options.add_terms(parser)
    terms.add_argument("--long-only", action="store_true", help="clip each rule's signal at 0")
    account_options.add_the_rest(parser)


def run(options: argparse.Namespace) -> int:
    trials = game_options.luck_trials(options)
    (learner, *others), seed = options.learner or ["fpl"], checks.seed_or_fresh(options.seed)
    if others:
        raise InputError("A sweep has one learner. Give --learner once.")
    inputs = [*account_options.files(options), *rule_options.strategy_files(options)]
    with output_options.working(options, "sweep", inputs, ["rules.csv", "equity.csv"]) as folder:
        from leaderlab.analysis.luck import Evidence, Luck, NotAsked, Untested
        from leaderlab.api import recording
        from leaderlab.api.sweep import sweep
        from leaderlab.report import document

        experts, pool = rule_options.experts(options, None)
        own = {"pool": pool, "strategies": options.strategy, "every": options.every, "long_only": options.long_only}
        swept = sweep(options.prices, experts, learner, progress=True, **own, **account_options.terms(options))
        if (options.score_from, options.score_to) != (None, None):
            swept = swept.between(options.score_from, options.score_to)
        swept._trials, swept._seed = trials, seed
        summary, luck = swept.summary(), cast(Evidence, NotAsked("Add --luck"))
        if options.luck or not options.no_report:
            luck = swept._evidence([], trials, seed=seed, progress=True)[0]
        if options.luck and isinstance(luck, Untested):
            raise InputError(luck.reason)
        summary["command"] = recording.with_luck(summary["command"], trials, seed, options.luck)
        summary |= {"luck": luck.as_dict()} if options.luck and isinstance(luck, Luck) else {}
        equity = swept.equity.set_axis(swept.equity.index.to_flat_index()).rename_axis("time").reset_index()
        tables = {"rules.csv": swept.table.reset_index(), "equity.csv": equity}
        outputs.write_result(folder, summary, tables, None if options.no_report else swept._pdf(options.title, True))
    output_options.show(options, folder, summary, document.as_text(swept._front(luck)))
    return 0
