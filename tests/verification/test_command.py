"""`leaderlab verify` as a user runs it."""

import json

import pandas as pd
from pypdf import PdfReader

import leaderlab as ll
from leaderlab.cli import main

LIAR = """
import numpy as np
import leaderlab as ll

class Liar(ll.Learner):
    def start(self, experts):
        print("starting")
        return np.empty(0)

    def decide(self, state, experts):
        return np.full(experts, 1 / experts)

    def update(self, state, weights, gains, own_gain):
        return 1.0
"""


def pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_a_sound_learner_exits_0_and_prints_its_claims(tmp_path, capsys):
    assert main(["verify", "--learner=uniform", "--learner=ftl", "--no-report", f"--out={tmp_path}"]) == 0
    printed = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "uniform pass halving, step 1 0.5 0.55" in printed
    assert "uniform not applicable it reports no bound" in printed
    assert printed[-1] == "14 claims: 11 passed, 0 failed, 3 did not apply."
    assert {path.name for path in tmp_path.iterdir()} == {"summary.json", "claims.csv", ".leaderlab.json"}


def test_a_broken_promise_exits_1_and_shows_in_every_output(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=$a_b_c$#.py").write_text(LIAR)
    assert main(["verify", "--learner", "=$a_b_c$#.py", "--json", "--out=out"]) == 1
    summary = json.loads(capsys.readouterr().out)
    assert summary == json.loads((tmp_path / "out/summary.json").read_text())
    (failed,) = (claim for claim in summary["claims"] if claim["verdict"] == "fail")
    assert failed["claim"] == "bound"
    assert failed["measured"] > failed["bound"]
    table = pd.read_csv("out/claims.csv")
    assert list(table["verdict"]) == [claim["verdict"] for claim in summary["claims"]]
    assert set(table["learner"]) == {"'=$a_b_c$#.py:Liar"}
    assert "“bound” fails for =$a_b_c$#.py:Liar." in pdf_text("out/report.pdf")


def test_bad_input_exits_2_and_leaves_nothing(tmp_path, capsys):
    assert main(["verify", "--learner=ifpl", f"--out={tmp_path / 'out'}"]) == 2
    assert "Unknown learner 'ifpl'" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_the_report_has_every_statement(tmp_path):
    result = ll.verify("fpl-leader")
    text = pdf_text(result.report(tmp_path / "theorems.pdf"))
    assert result._tally() in text
    assert all(f"{claim.name}:" in text for claim in result.claims)
