"""Files as people and spreadsheets save them."""

import pytest

from analysis import Columns, read_table, read_trials

CLEAN = "group,y\nctrl,4.17\nctrl,1200.5\nNA,-3\nNA,2e-3\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "data.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffgroup;y\r\nctrl;4,17\r\nctrl;1200,5\r\nNA;-3\r\nNA;2E-03\r\n",
        "sep=;\ngroup;y\nctrl;4,17\nctrl;1.200,5\nNA;−3\nNA;0,002\n;\n;\n",
        'Growth, by group\n\n"Group", Y \n\nctrl , 4.17\nCTRL,"1,200.5"\n,\nNA,-3\nNA,.002',
        "id\tgroup\ty\t\n1\tctrl\t4.17\t\n2\tctrl\t1 200.5\t\n3\tNA\t-3\t\n4\tNA\t0.002\t\n",
        'group,y\rctrl,"4,17"\rctrl,"1200,5"\rNA,-3\rNA,"0,002"\r',
    ],
)
def test_everyday_forms_read_as_the_clean_file(saved, text):
    table = read_table(saved(text), "y", ["group"])
    assert table.to_dict("list") == {"group": ["ctrl", "ctrl", "NA", "NA"], "y": [4.17, 1200.5, -3, 0.002]}


def test_labels_that_look_like_numbers_or_summaries_stay_labels(saved):
    table = read_table(saved("a,y\n01,1\n1,2\n1.10,3\n1.1,4\naverage,5\naverage,6\n"), "y", ["a"])
    assert list(table["a"].cat.categories) == ["01", "1", "1.10", "1.1", "average"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('group,y\na,12\nb,"1,234"\n', "line 3: y '1,234' could hold a decimal mark or a thousands mark"),
        ("group;y\na;1.234\nb;12\n", "line 2: y '1.234' could hold"),
        ("group;y\na;1.5\nb;2.5\nb;2,5\n", "line 4: y '2,5' is not a finite number"),
        ("group,y\na,4,17\n", "line 2, saw 3"),
        ("Title\n\ngroup,y\na,1\n\nb,about 2\n", "line 6: y 'about 2' is not a finite number"),
        ("group,y\na,1\nb,1e999\n", "line 3: y '1e999' is not a finite number"),
        ("group,y\na,1\nb,NA\n", "line 3: y has no value"),
        ("group,y\na,1\n,2\n", "line 3: group is empty"),
        ("group,y\na,1\nb,2\nTotal,3\n", "line 4: group 'Total' looks like a summary row"),
        ("group,y\nAa,1\nAA,2\n", "line 3: group 'AA' differs from an earlier label only in letter case"),
        ("group,y,y\na,1,2\n", "2 columns are named 'y'"),
        ("Title\nkind,y\na,1\n", "no column named 'group'; line 2 has: kind, y"),
        ("group,y\n", "no rows below the header"),
        ("", "the file is empty"),
        (b"group,y\ncaf\xe9,1\n", "not UTF-8"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=f"data.csv.*{message}"):
        read_table(saved(content), "y", ["group"])


def test_another_tools_log_is_read_by_the_names_of_its_columns(saved):
    path = saved(
        "Agent;Seed;Episode;Steps;Done;started\nq;7;0;12;TRUE;2027-03-01T10:00\nq;7;1;150;false;2027-03-02T09:00"
    )
    trials = read_trials(
        path, columns=Columns("agent", "seed", "episode", "steps", outcome="done", blocks=["day"])
    )
    assert trials[["learner", "decisions", "outcome", "day"]].to_numpy().tolist() == [
        ["q", 12, "success", "2027-03-01"],
        ["q", 150, "timeout", "2027-03-02"],
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q,1,1,,timeout", "line 3: decisions has no value"),
        ("q,1,1,-20,success", "line 3: decisions is negative"),
        ("q,1,1,5,crashed", "line 3: outcome 'crashed' is none of"),
    ],
)
def test_a_trial_that_cannot_be_counted_is_refused_and_not_dropped(saved, row, message):
    with pytest.raises(ValueError, match=message):
        read_trials(saved(f"learner,run,trial,decisions,outcome\nq,1,0,,aborted\n{row}\n"))
