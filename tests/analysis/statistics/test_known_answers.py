"""Published results: R's for its example data sets, and NIST's certified values."""

import json
import re

import pytest
from pytest import approx

from analysis import anova, mixed_anova, read_table


@pytest.fixture
def results(khepera, outside_data):
    return lambda name, *options: json.loads(
        khepera("anova", outside_data / "anova" / name, *options, "--json")
    )


def test_plant_growth_one_way_welch_and_tukey(results):
    found = results("PlantGrowth.csv", "--response", "weight", "--factor", "group")
    term, welch = found["terms"]["group"], found["welch"]["group"]
    assert (term["df"], term["df_error"]) == (2, 27)
    assert (term["F"], term["p"]) == (approx(4.8461, abs=5e-5), approx(0.01591, abs=5e-6))
    assert (welch["F"], welch["df_error"]) == approx((5.180972, 17.12842), abs=5e-6)
    assert [pair["p"] for pair in found["tukey"].values()] == approx(
        [0.3908711, 0.1979960, 0.0120064], abs=1e-7
    )


def test_warpbreaks_two_way(results):
    terms = results("warpbreaks.csv", "--response", "breaks", "--factor", "wool", "--factor", "tension")[
        "terms"
    ]
    expected = {"wool": 3.7653, "tension": 8.4980, "wool:tension": 4.1891}
    assert {name: term["F"] for name, term in terms.items()} == approx(expected, abs=5e-5)
    assert {term["df_error"] for term in terms.values()} == {48}


@pytest.mark.parametrize(
    ("ss_type", "expected"), [(2, [0.276958, 10.120692, 4.184623]), (3, [0.858884, 11.424975, 4.184623])]
)
def test_moore_unbalanced(results, ss_type, expected):
    options = "--response", "conformity", "--factor", "fcategory", "partner.status", "--type", ss_type
    terms = results("Moore.csv", *options)["terms"].values()
    assert [term["F"] for term in terms] == approx(expected, abs=5e-7)
    assert {term["df_error"] for term in terms} == {39}


def test_chilled_plants_mixed(outside_data):
    table = read_table(outside_data / "anova/CO2.csv", "uptake", ["Type", "Treatment", "conc", "Plant"])
    terms = mixed_anova(table[table["Treatment"] == "chilled"], "uptake", "Type", "conc", "Plant")
    assert terms["F"].to_dict() == approx({"Type": 60.41, "conc": 52.52, "Type:conc": 15.30}, abs=5e-3)
    assert terms[["df", "df_error"]].to_numpy().tolist() == [[1, 4], [6, 24], [6, 24]]


@pytest.mark.parametrize(
    ("name", "error"),
    [("SiRstv", 1e-12), ("SmLs01", 1e-12), ("AtmWtAg", 1e-9), ("SmLs04", 1e-9), ("SmLs07", 1e-4)],
)
def test_nist_certified_f(outside_data, tmp_path, name, error):
    lines = (outside_data / f"anova/nist/{name}.dat").read_text().splitlines()
    (certified,) = (float(line.split()[-1]) for line in lines if re.match(r"Between \w+ +\d", line))
    (tmp_path / "data.csv").write_text(
        "\n".join(["group,y", *(",".join(line.split()) for line in lines[60:])])
    )
    table = read_table(tmp_path / "data.csv", "y", ["group"])
    assert anova(table, "y", "group")["F"]["group"] == approx(certified, rel=error, abs=0)
