"""A bad night leaves yesterday's table."""

import shutil

import pyarrow as pa
import pytest
from tables import answers, corpus, counts, metric, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files

ROWS = corpus(100)


@pytest.fixture(scope="module")
def yesterday(spark, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("yesterday")
    answer_files(write(folder / "in.parquet", **ROWS), folder / "out", model=tiny)
    return folder / "out"


@pytest.fixture
def tonight(yesterday, tiny, tmp_path):
    shutil.copytree(yesterday, tmp_path / "out")
    return lambda table, **settings: answer_files(
        write(tmp_path / "in.parquet", table), tmp_path / "out", model=tiny, **settings
    )


@pytest.mark.parametrize(
    ("table", "valid", "invalid_share"),
    [
        (pa.table(ROWS)[:0], 0, 0),
        (pa.table(ROWS)[:49], 49, 0),
        (pa.table(ROWS | {"context": [ROWS["context"][0]] + [None] * 99}), 1, 0.99),
    ],
    ids=["empty", "few", "null"],
)
def test_losing_over_half_the_valid_rows_publishes_nothing(
    tonight, yesterday, tmp_path, table, valid, invalid_share
):
    output = tmp_path / "out"
    with pytest.raises(SpanmillError, match=rf"from 100 valid rows to {valid},.*--allow-shrink"):
        tonight(table, keep_days=0)
    assert answers(output) == answers(yesterday)
    names = ("run_success", "shrink_refused", "valid_rows", "table_valid_rows", "invalid_share")
    assert [metric(output, name) for name in names] == [0, 1, valid, 100, invalid_share]
    assert counts(tonight(pa.table(ROWS))) == (100, 0, 100)
    assert metric(output, "shrink_refused") == 0


def test_exactly_half_passes_and_any_loss_can_be_allowed(tonight):
    assert tonight(pa.table(ROWS)[:50])["rows"] == 50
    assert tonight(pa.table(ROWS)[:1], allow_shrink=True)["rows"] == 1


def test_a_trial_replaces_only_a_trial(tonight):
    with pytest.raises(SpanmillError, match=r"--limit.*--allow-shrink"):
        tonight(pa.table(ROWS), limit=90)
    assert tonight(pa.table(ROWS), limit=90, allow_shrink=True)["trial"]
    assert tonight(pa.table(ROWS), limit=5)["rows"] == 5
