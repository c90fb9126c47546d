import io

import numpy as np
import pandas as pd
import pytest

from leaderlab import read_table
from leaderlab.core.errors import InputError


def read(text, **options):
    return read_table(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n0,-1.5\n0,-1.5\n2,1\n",
        ",a,b\n7,0,-1.5\n3,0,-1.5\n9,2,1\n",
        "Unnamed: 0,index,a,b\n0,0,0,-1.5\n1,1,0,-1.5\n2,2,2,1\n",
        "Step,a,b\n10,0,-1.5\n20,0,-1.5\n30,2,1\n",
        "a;b;Remarks;\n0;(1,5);ok;\n0;-1,5;;\n\n2;1;;\n",
        "a,b\n-,-\n0,-1.5\n0,-1.5\n2,1\n",
        "label,a,b\nx,0,-1.5\ny,0,-1.5\nz,2,1\nTotal,2,-2\n",
        "# a b\n0 -1.5\n0 -1.5\n2 1\n",
        "Desks,\n\na,b\nUSD,USD\n0%,-150%\n0%,-150%\n200%,100%\n",
    ],
)
def test_zeros_and_identical_rows_are_real_and_row_numbers_are_not(text):
    pd.testing.assert_frame_equal(read(text), pd.DataFrame({"a": [0.0, 0, 2], "b": [-1.5, -1.5, 1]}))


@pytest.mark.parametrize("name", ["index", "t", "time", "day", "data", "id", "code", "Volume", "7203", "=1+1"])
def test_a_name_alone_does_not_cost_an_expert_its_place(name):
    assert read(f"a,{name}\n1,0.5\n2,-1.5\n3,0.25\n")[name].tolist() == [0.5, -1.5, 0.25]


@pytest.mark.parametrize("name", ["index", "Data", "Pair", "Time series"])
def test_nor_does_it_with_whole_numbers(name):
    assert read(f"Date,{name}\n2024-03-13,52000\n2024-03-14,41000\n2024-03-15,67000\n")[name].tolist() == [
        52000,
        41000,
        67000,
    ]


def test_dates_are_sorted_and_missing_cells_stay():
    table = read("a,Date,y\n3,15/03/2024,\n1,13/03/2024,2\nn/a,14/03/2024,4\n3,15/03/2024,\n")
    assert list(table.index) == list(pd.date_range("2024-03-13", "2024-03-15"))
    np.testing.assert_array_equal(table, [[1, 2], [np.nan, 4], [3, np.nan]])


def test_an_empty_row_between_undated_steps_is_told():
    assert read("a,b\n1,2\n,\n3,4\n,\n").attrs["leaderlab"]["facts"]["notes"] == ["Dropped 1 row with no number."]


def test_one_column_settles_the_decimal_mark_of_all():
    assert read("a;b\n1.234;0,5\n").iloc[0].tolist() == [1234, 0.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,x\n", "line 3, column 'b'"),
        ("a,b\n1,x\n3,4\n5,6\n", "line 2, column 'b'"),
        ("a,b\n1,2\nx,y\n", "line 3"),
        ("a,b\n1,#REF!\n3,#REF!\n", "line 2, column 'b'"),
        ("a,b\n#VALUE!,#VALUE!\n3,4\n", "line 2, column 'a'"),
        (",a\n0,x\n1,4\n2,5\n", "line 2, column 'a'"),
        ("a,b\n1,2k\n3,4k\n", "line 2, column 'b'"),
        ("a,b\n1,2\n3,-inf\n", "line 3, column 'b'"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3 have the same name"),
        ("Date,a,b\n2024-03-14,1,2\n2024-03-14,1,3\n", "lines 2 and 3"),
        ("Date,a,Date,b\n2024-03-14,1,2024-03-15,2\n", "Align"),
        ("step,a\n3,1.5\n2,1\n1,4\n", "counts down"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"index": False}])
def test_a_wide_table_comes_back_exactly(dialect):
    table = pd.DataFrame(np.random.default_rng(1).standard_cauchy((20, 1200))).add_prefix("desk ")
    pd.testing.assert_frame_equal(read(table.to_csv(**dialect)), table, check_exact=True)


def test_a_counter_under_any_name_is_no_expert_unless_asked_for():
    text = "episode,a,b\n" + "".join(f"{row},0.5,-1.5\n" for row in range(1, 13))
    assert list(read(text)) == ["a", "b"]
    assert read(text, keep_column="episode")["episode"].tolist() == list(range(1, 13))


def test_experts_named_by_numbers():
    assert read("1,2,3\n0.5,-1.5,2.5\n1.5,0.5,-2.5\n").to_dict("list") == {
        "1": [0.5, 1.5],
        "2": [-1.5, 0.5],
        "3": [2.5, -2.5],
    }
    assert read("1,2,3\n4,-5,6\n7,8,-9\n").shape == (3, 3)


def test_a_long_table_is_not_taken_for_duplicates():
    with pytest.raises(InputError, match="differ in 'Desk'"):
        read("Date,Desk,Gain\n2024-03-13,x,1\n2024-03-13,y,2\n")
