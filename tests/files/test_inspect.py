import argparse
import io
import json
from pathlib import Path

import pandas as pd

from leaderlab import read_prices
from leaderlab.cli import file_options, main

TEXT = "Date,Close,Adj Close\n" + "".join(f"03/{day}/2024,1,{day}.5\n" for day in range(28, 12, -1))


def test_it_shows_the_choices_and_both_ends(tmp_path, capsys):
    (path := tmp_path / "x.csv").write_text(TEXT)
    assert main(["inspect", str(path)]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    for part in ("16 prices", "month first", "Adj Close close", "2024-03-13 13.5", "2024-03-28 28.5", "Reversed"):
        assert part in shown


def test_json_from_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert main(["inspect", "-", "--json", "--end", "2024-03-14"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["first_rows"] == [["2024-03-13", 13.5], ["2024-03-14", 14.5]]
    assert (found["source"], found["outside_period"]) == ("-", 14)


def test_names_cannot_act_on_the_terminal(tmp_path, capsys):
    (path := tmp_path / "x\x1b.csv").write_text("\x1b[2Jx\n1\n2\n")
    assert main(["inspect", str(path)]) == 0
    assert "\x1b" not in capsys.readouterr().out


def test_the_stamped_arguments_read_the_same_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("-x.csv").write_text("Date;-a;b\n01/03/2024;5;1\n02/03/2024;0;1\n03/03/2024;1,234;1\n")
    prices = read_prices(
        "-x.csv", "-a", start=pd.Timestamp("2024-03-02"), date_format="dmy", decimal=",", keep_zeros=True
    )
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    file_options.add(parser, prices=True)
    options = parser.parse_args(prices.attrs["leaderlab"]["arguments"])
    assert read_prices(options.file, **file_options.chosen(options)).tolist() == prices.tolist() == [0, 1.234]


def test_it_shows_what_the_checks_find(tmp_path, capsys):
    days = pd.bdate_range("2024-01-01", periods=40)
    closes = [1000 if at == 20 else 100 + at * 7 % 11 / 10 for at in range(40)]
    pd.DataFrame({"Date": days, "Close": closes}).to_csv(path := tmp_path / "x.csv", index=False)
    for options, told in ([], "would be refused"), (["--jumps=repair"], "Repaired"):
        assert main(["inspect", str(path), *options]) == 0
        shown = " ".join(capsys.readouterr().out.split())
        assert told in shown and "2024-01-29" in shown
        assert f"{40 - len(options)} prices" in shown


def test_no_folder_outside_the_current_one_is_recorded(tmp_path, monkeypatch):
    for folder in ("alice", "work/data"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "x.csv").write_text(TEXT)
    monkeypatch.chdir(tmp_path / "work")
    for given, recorded in [
        (tmp_path / "work/data/x.csv", "data/x.csv"),
        (tmp_path / "alice/x.csv", "x.csv"),
        ("../alice/x.csv", "x.csv"),
    ]:
        stamp = read_prices(given).attrs["leaderlab"]
        assert (stamp["facts"]["source"], stamp["arguments"]) == (recorded, [recorded])


def test_a_table_is_shown_whole(command, tmp_path):
    (tmp_path / "table.csv").write_text("Datum;gam;arima\n15.03.2024;1,5;\n14.03.2024;2,5;-3\n")
    assert "2 assets" in command("inspect", "table.csv")[1]
    rows = [line.split() for line in command("inspect", "table.csv", "--table")[1].splitlines()]
    assert ["2024-03-14", "2024-03-15", "missing"] in rows and ["gam", "2.5", "1.5", "0"] in rows
    found = json.loads(command("inspect", "table.csv", "--table", "--json")[1])
    assert found["columns"]["arima"] == {"first": -3, "last": None, "missing": 1}
