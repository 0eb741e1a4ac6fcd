"""Every function and cast agrees with DuckDB over edge values, or the manual says why not."""

import pytest
from command import ROOT
from edge_values import AGGREGATES, FORMS, ZONED, ZONES
from known_differences import REASONS, reason_for
from sweep import Sweep, expand, listed


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return Sweep(tmp_path_factory.mktemp("sweep"))


def assert_no_surprise(compare, form):
    results = [result for each in expand(form) for result in compare(each)]
    assert results, "DuckDB takes no value of this form"
    assert not [it for it in results if it.ours != it.theirs and not reason_for(it)][:5]


@pytest.mark.parametrize("form", listed(FORMS))
def test_scalar(sweep, form):
    assert_no_surprise(sweep.scalar, form)


@pytest.mark.parametrize("zone", ZONES)
def test_in_a_time_zone(tmp_path, zone):
    sweep = Sweep(tmp_path, zone)
    for form in listed(ZONED):
        assert_no_surprise(sweep.scalar, form)


@pytest.mark.parametrize("form", listed(AGGREGATES))
def test_aggregate(sweep, form):
    assert_no_surprise(sweep.aggregate, form)


def test_the_manual_lists_each_difference():
    section = (ROOT / "docs" / "sql.md").read_text().split("## Differences from DuckDB")[1]
    assert not [words for words in REASONS if words not in section]
