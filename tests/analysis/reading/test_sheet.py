"""Files as people and spreadsheets save them."""

import json
import unicodedata

import openpyxl
import pytest

from analysis import read_table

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
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "group,y\nctrl,4.17,\nctrl,1200.5,\nNA,-3,\nNA,2e-3,\n",
        "group,y\nctrl,4.17\nctrl,1200.5\ngroup,y\nNA,-3\nNA,2e-3\n",
    ],
)
def test_everyday_forms_read_as_the_clean_file(saved, text):
    table = read_table(saved(text), "y", ["group"])
    assert table.to_dict("list") == {"group": ["ctrl", "ctrl", "NA", "NA"], "y": [4.17, 1200.5, -3, 0.002]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_accents_survive_each_encoding_that_excel_writes(saved, encoding):
    table = read_table(saved("lieu;Größe\nGenève;1,5\nMálaga;2\n".encode(encoding)), "Größe", ["lieu"])
    assert table.to_dict("list") == {"lieu": ["Genève", "Málaga"], "Größe": [1.5, 2]}


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "label"), [("cp1251", "опыт"), ("cp1250", "Łódź"), ("gbk", "对照")])
def test_another_code_page_is_remarked_on_and_can_be_named(saved, khepera, encoding, label):
    path = saved(f"g;y\n{label};1\n{label};2\nb;3\nb;5\n".encode(encoding))
    command = "anova", path, "--response", "y", "--factor", "g"
    assert "--encoding" in khepera(*command)
    said = khepera(*command, "--encoding", encoding)
    assert label in said and "--encoding" not in said


@pytest.mark.parametrize(("encoding", "message"), [("utf-8", "give --encoding"), ("rus", "unknown encoding")])
def test_a_wrong_encoding_is_refused(saved, encoding, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved("g,y\nопыт,1\n".encode("cp1251")), "y", ["g"], encoding=encoding)


def test_an_accent_far_down_a_long_file_is_read(saved):
    path = saved(("g,y\n" + "a,1\n" * 60_000 + "é,2\n").encode("cp1252"))
    assert read_table(path, "y", ["g"])["g"].iloc[-1] == "é"


def test_accents_mean_the_same_however_they_are_composed(saved):
    text = unicodedata.normalize("NFD", "clé,y\né,1\n") + "é,2\n"
    assert read_table(saved(text), "y", ["clé"])["clé"].tolist() == ["é", "é"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the experiment"])
    rows = [["Growth"], [], ["dose", "y"], [1, 0.1 + 0.2], ["1.0", 4], [2.5, None], [2.5, 1e-7]]
    for row in rows:
        (book["May"] if "May" in book else book.create_sheet("May")).append(row)
    book.save(path := tmp_path / "data.xlsx")
    table = read_table(path, "y", ["dose"])
    assert table.to_dict("list") == {"dose": ["1", "1", "2.5"], "y": pytest.approx([0.3, 4, 1e-7])}
    assert "for having no y: line 6." in table.attrs["notes"][0]
    book.copy_worksheet(book["May"]).title = "June"
    book.save(path)
    with pytest.raises(ValueError, match="sheets May, June with --sheet"):
        read_table(path, "y", ["dose"])
    assert len(read_table(path, "y", ["dose"], sheet="June")) == 3
    path.write_text("dose,y\n1,2\n")
    with pytest.raises(ValueError, match="not a readable workbook"):
        read_table(path, "y", ["dose"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("g,y\n0.5,2\n0.50,3\n5e-1,4\n2,6\n2.0,7\n2,8\n", "0.50 as 0.5"),
        ("g,y\na,2\na,3\na,4\nb,6\nb,7\nb,8\nMean,5\nSD,2.37\nn,6\n", "lines 8, 9 and 10"),
        ("g,y\na,2\na,3\na,4\na Total,9\nb,6\nb,7\nb,8\nb Total,21\nGrand Total,30\n", "lines 5, 9 and 10"),
        ("g,n,y\na,1,2\na,2,3\na,3,4\na,Mean,3\nb,1,6\nb,2,7\nb,3,8\nb,Mean,7\n", "lines 5 and 9"),
        ("g,y\n,(mm)\na,2\na,3\na,4\nb,6\nb,7\nb,8\n", "units: line 2"),
        ("g,y\na,2\na,3\na,\na,4\nb,6\nb,7\nb,NA\nb,8\n", "no y: lines 4 and 8"),
        ("g,y\na,2\na,3\na,4\nb,6\nb,7\nb,8\n\nMeasured in May\n", "remark: line 9"),
        ("g,y\n1,2\n１,３\n1,4\nNA,9\n,9\n2,6\n2,7\n2,8\n", "no g: lines 5 and 6"),
    ],
)
def test_what_is_no_observation_or_no_new_level_is_named_and_changes_nothing(saved, khepera, text, named):
    found = json.loads(khepera("anova", saved(text), "--response", "y", "--factor", "g", "--json"))
    term = found["terms"]["g"]  # means 3 and 7: between 24, within 4
    assert (term["F"], term["df"], term["df_error"]) == pytest.approx((24, 1, 4))
    assert named in found["notes"][0]


@pytest.mark.parametrize("levels", [["mean", "max", "last"], ["mean", "sum"], ["1", "2", "max"]])
def test_levels_that_are_called_like_summaries_stay(saved, levels):
    text = "pooling,name,y\n" + "".join(f"{a},{b},1\n" for a in levels for b in ("Max", "Eva", "Ida"))
    assert read_table(saved(text), "y", ["pooling"])["pooling"].tolist() == sorted(
        3 * levels, key=levels.index
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('group,y\na,12\nb,"1,234"\n', "line 3: y '1,234' could hold a decimal mark or a thousands mark"),
        ("group;y\na;1.234\nb;12\n", "line 2: y '1.234' could hold"),
        ("group;y\na;1.5\nb;2.5\nb;2,5\n", "line 4: y '2,5' is not a finite number"),
        ("group,y\na,4,17\n", "line 2: more cells than the header's 2"),
        ("Title\n\ngroup,y\na,1\n\nb,about 2\n", "line 6: y 'about 2' is not a finite number"),
        ("group,y\na,1\nb,1e999\n", "line 3: y '1e999' is not a finite number"),
        ("group,y\na,one\na,2\n", "line 2: y 'one' is not a finite number"),
        ("group,y\na,1\n,2\n", "line 3: group is empty"),
        ("group,y\nAa,1\nAA,2\n", "line 3: group 'AA' differs from another label only in letter case"),
        ("group,y,y\na,1,2\n", "2 columns are named 'y'"),
        ("Title\nkind,y\na,1\n", "no column named 'group'; line 2 has: kind, y"),
        ("group,y\n", "no rows below the header"),
        ("", "the file is empty"),
        (b"PK\3\4\0\0group,y", "not a text file"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=f"data.csv.*{message}"):
        read_table(saved(content), "y", ["group"])
