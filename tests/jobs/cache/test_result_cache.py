"""Paid results: kept, shared, renewed by use, and good for any margin."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from backends import gaps_of
from pyarrow import orc
from tables import answers, corpus, counts, expected, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output
from spanmill.jobs.outputs.folder import STAMP
from spanmill.reader import Reader

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def night(tiny, tmp_path):
    def run(rows, output="out", **settings):
        source = write(tmp_path / f"{output}.parquet", **rows)
        return counts(answer_files(source, tmp_path / output, model=tiny, **settings))

    return run


def stored(folder):
    return sum(orc.ORCFile(path).nrows for path in folder.rglob("*.orc"))


def pass_days(folder, days):
    for segment in list(folder.rglob("*-keep*-*")):
        stamp, rest = segment.name.split("-", 1)
        segment.rename(
            segment.with_name(f"{datetime.strptime(stamp, STAMP) - timedelta(days):{STAMP}}-{rest}")
        )


@pytest.mark.slow
@pytest.mark.parametrize("top_k", [1, 3])
def test_a_new_margin_infers_only_close_calls_and_gives_a_fresh_runs_table(night, tiny, tmp_path, top_k):
    rows = corpus(300)
    gaps = sorted(gaps_of(Reader(tiny, top_k=top_k), rows["question"], rows["context"]))
    first = {"no_answer_margin": gaps[150]}
    night(rows, top_k=top_k, **first)
    close_calls = pq.read_table(tmp_path / "out/stats")["redone"].to_numpy().sum()
    for settings in ({"no_answer_margin": gaps[80]}, {"always_answer": True}, first):
        fresh = Reader(tiny, top_k=top_k, **settings)
        wanted, (_, inferred, _) = expected(fresh, rows), night(rows, top_k=top_k, **settings)
        assert inferred <= close_calls + fresh.stats.counts["redone"]
        assert inferred < 300
        assert answers(tmp_path / "out") == wanted
    assert inferred == 0  # back at the first margin


@pytest.mark.slow
def test_results_outlive_a_wrong_run_until_keep_days_after_their_last_use(night, tmp_path):
    first, second, output = corpus(20), corpus(20, seed=1), tmp_path / "out"
    night(first)
    night(first, max_answer_tokens=2)
    assert night(first) == (20, 0, 20)
    assert stored(output) == 40  # each once
    pass_days(output, 5)
    night(second)
    pass_days(output, 1)
    half = {name: values[:10] for name, values in first.items()}
    assert night(half) == (10, 0, 10)
    pass_days(output, 2)
    assert (night(second), stored(output)) == ((20, 0, 20), 30)
    assert (night(first, keep_days=0), stored(output)) == ((20, 10, 10), 20)


def test_a_first_night_leaves_few_private_files_and_none_that_looks_like_answers(
    night, tmp_path, monkeypatch
):
    monkeypatch.setattr("spanmill.jobs.pipeline.planning._SMALLEST_TASK", 12_000)
    night(corpus(1000))
    assert len(list(tmp_path.glob("out/_spanmill/results/*/part-*"))) == 1
    assert not any((tmp_path / "out/_spanmill").rglob("*.parquet"))
    assert duckdb.sql(f"select count(*) from '{tmp_path}/*/answers/**/*.parquet'").fetchall() == [(1000,)]


@pytest.mark.slow
def test_outputs_share_a_cache_even_at_the_same_time(night, tiny, tmp_path):
    rows, cache = corpus(60), tmp_path / "cache"
    write(cache / "mine.parquet", mine=[1])
    assert night(rows, "a", cache=cache) == (60, 60, 0)
    more = pa.concat_tables([pa.table(rows), pa.table(corpus(70, seed=1))[60:]]).to_pydict()
    with ThreadPoolExecutor(3) as pool:
        runs = [
            pool.submit(night, more, name, cache=cache, keep_days=days)
            for name, days in (("a", 7), ("b", 0), ("c", 0))
        ]
    assert [run.result()[0] for run in runs] == [70] * 3
    assert runs[0].result()[2] >= 60  # the others race with its tidying, which may cost them their reuse
    for name in "abc":
        assert answers(tmp_path / name) == expected(Reader(tiny), more)
    assert night(more, "d", cache=cache) == (70, 0, 70)
    assert evaluate_output(tmp_path / "d", "question")["best_margin"]

    night(corpus(70, seed=2), "b", cache=cache, keep_days=0)  # which deletes only its own
    assert stored(cache) == 4 * 70
    pass_days(cache, 8)
    night(corpus(70, seed=2), "b", cache=cache)
    assert (stored(cache), (cache / "mine.parquet").exists()) == (70, True)
    with pytest.raises(SpanmillError, match="overlaps INPUT or OUTPUT"):
        night(rows, "a", cache=tmp_path / "a/cache")


def test_a_damaged_file_costs_only_its_rows(night, tmp_path):
    night(corpus(6))
    [damaged] = tmp_path.glob("out/_spanmill/results/*/part-*")
    night(corpus(6, seed=1))
    damaged.write_bytes(damaged.read_bytes()[:100])
    both = pa.concat_tables([pa.table(corpus(6, seed)) for seed in (0, 1)]).to_pydict()
    assert night(both) == (12, 6, 6)


def test_a_copied_output_keeps_its_results(night, tmp_path):
    night(corpus(6))
    shutil.copytree(tmp_path / "out", tmp_path / "moved")
    assert night(corpus(6), "moved") == (6, 0, 6)


@pytest.mark.slow
def test_a_long_text_is_kept_for_each_margin_and_one_of_a_single_pass_serves_any(night, tiny, tmp_path):
    rows = pa.concat_tables(map(pa.table, (corpus(10, words=(1500, 2000)), corpus(20, seed=1))))
    rows = rows.to_pydict() | {"id": list(range(30))}
    middle = sorted(gaps_of(Reader(tiny, precision="fp32"), rows["question"], rows["context"]))[15]
    for settings, wanted in [
        ({"no_answer_margin": middle}, 30),
        ({"no_answer_margin": 50}, 10),
        ({"no_answer_margin": -50, "always_answer": True}, 10),
        ({"no_answer_margin": middle}, 0),
    ]:
        assert night(rows, precision="fp32", **settings)[1] == wanted
        fresh = expected(Reader(tiny, precision="fp32", **settings), rows)
        for ours, theirs in zip(answers(tmp_path / "out"), fresh, strict=True):
            assert (ours["qa_answer"], ours["qa_note"]) == (theirs["qa_answer"], theirs["qa_note"])
            assert ours["qa_score"] == pytest.approx(theirs["qa_score"], abs=1e-5)
