"""The games behind the files of format 2.

Run as a script with a release on the path, it saves that release's states, and records how that release plays on.
"""

import json
from pathlib import Path

import numpy as np

import leaderlab as ll
from leaderlab.learners import LEARNERS

SAVED_AT, STEPS = 12, 20
GAMES = {
    "gains": {"missing": "asleep"},
    "draws": {"mode": "sample", "seed": 1},
    "forecasts": {"loss": "pinball:tau=0.7"},
}
# "c" joins before the state is saved, "d" is added before and first awake after, and "e" comes after.
ADDED_AT = {5: "c", 11: "d", 16: "e"}
AWAKE_FROM = {"a": 0, "b": 0, "c": 5, "d": 14, "e": 16}


def row_at(step, game):
    names = [name for name, first in AWAKE_FROM.items() if first <= step]
    if game == "draws":
        names = ["a", "b"]
    elif step % 4 == 3:
        names.remove("b")
    return {name: float(np.sin((5.0 * step + ord(name)) ** 2)) for name in names}


def play(online, game, steps):
    """What the learner did on each step, and then its figures."""
    done = []
    for step in steps:
        if game != "draws" and step in ADDED_AT:
            online.add(ADDED_AT[step])
        row = row_at(step, game)
        done += online.weights(awake=row).tolist()
        if game == "forecasts":
            done += [online.predict(row), online.update(row, float(np.cos(step)))]
        else:
            done.append(online.update(row))
    summary = online.summary()
    figures = [summary[key] for key in ("steps", "gain", "regret", "regret_bound", "volume")]
    return [*done, *figures, *summary["experts"].values()]


def record(folder):
    went_on = {}
    for spec in (*LEARNERS, "fpl:mu=0.5", "hedge:rate=2,share=0.1"):
        for game, settings in GAMES.items():
            online = ll.Online(spec, ["a", "b"], **settings)
            play(online, game, range(SAVED_AT))
            name = f"{spec.partition('=')[0].replace(':', '-')}.{game}.json"
            online.save(folder / name)
            went_on[name] = play(online, game, range(SAVED_AT, STEPS))
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in went_on.items()]
    folder.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(Path(__file__).with_name("v2"))
