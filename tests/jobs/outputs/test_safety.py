"""Nothing lost: foreign files, two runs at once, crashes, and input that moves."""

import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest
from swaps import KINDS, caught_swap
from tables import answers, corpus, write

from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, evaluate_output, write_report
from spanmill.jobs.outputs import lock
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.question_figures import ChangeCounts
from spanmill.jobs.pipeline import answering
from spanmill.jobs.runtime.failures import explain
from spanmill.jobs.runtime.store import Store

SPARK_FILE = "part-00000-01234567-89ab-cdef-0123-456789abcdef-c000.snappy.parquet"


@pytest.fixture(scope="module")
def finished(spark, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    answer_files(write(folder / "in.parquet", **corpus(6)), folder / "out", model=tiny)
    return folder


@pytest.fixture
def run(finished, tiny, tmp_path):
    """Runs the job again, into a copy of a finished OUTPUT."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return lambda source="in.parquet", output="out": answer_files(
        tmp_path / source, tmp_path / output, model=tiny
    )


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "foreign",
    [
        "out/notes.txt",
        "out/answers/mine.parquet",
        f"out/answers/{SPARK_FILE}",
        "other/answers/part-0.parquet",
    ],
)
def test_an_output_with_foreign_files_is_refused_untouched(run, tmp_path, foreign):
    write(tmp_path / foreign, mine=[1])
    before = files(tmp_path)
    with pytest.raises(SpanmillError, match="did not write"):
        run(output=foreign.partition("/")[0])
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("source", "output"), [("out/answers", "out"), (".", "new"), ("link", "out"), ("*", "out")]
)
def test_an_output_that_overlaps_the_input_is_refused(run, tmp_path, source, output):
    (tmp_path / "link").symlink_to(tmp_path / "out/answers")
    with pytest.raises(SpanmillError, match="overlaps INPUT"):
        run(source, output)


def test_a_newer_format_is_left_alone(run, tmp_path):
    (tmp_path / "out/run.json").write_text('{"format_version": 99}')
    with pytest.raises(SpanmillError, match="newer spanmill"):
        run()


def test_the_second_of_two_runs_is_refused(run, spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.3)
    with closing(Store(spark, tmp_path / "out")) as store, Output(store).locked("answer"):
        before = (tmp_path / "out/metrics.prom").read_text()
        with pytest.raises(SpanmillError, match="another run is writing"):
            run()
        assert (tmp_path / "out/metrics.prom").read_text() == before


def test_locks_of_dead_runs_are_cleared_and_of_live_ones_respected(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    dead = subprocess.Popen([sys.executable, "-c", ""])
    dead.wait()
    (tmp_path / "here.json").write_text(
        json.dumps({"machine": lock._machine(), "pid": dead.pid, "started": 0})
    )
    stop = threading.Event()

    def beat():
        while not stop.is_set():
            (tmp_path / "far.json").write_text(json.dumps({"machine": ["far"], "beat": time.time()}))
            stop.wait(0.1)

    heart = threading.Thread(target=beat)
    heart.start()
    with closing(Store(spark, tmp_path)) as store:
        ours = lock.OutputLock(store, store.root, "ours")
        try:
            with pytest.raises(SpanmillError, match="another run"):
                ours.take()
        finally:
            stop.set()
            heart.join()
        ours.take()
        assert [path.name for path in tmp_path.iterdir()] == ["ours.json"]
        ours.release()
        with pytest.raises(SpanmillError, match="took over"):
            ours.check()


def test_a_full_disk_keeps_the_table_and_the_nights_work(run, tmp_path, monkeypatch):
    before = answers(tmp_path / "out")
    write(tmp_path / "in.parquet", **corpus(9, seed=2))
    overwrite = Store.overwrite

    def full(store, path, content):
        return overwrite(store, "file:/dev/full" if path.endswith("workers.parquet") else path, content)

    with monkeypatch.context() as patch, pytest.raises(SpanmillError, match="the disk is full"):
        patch.setattr(Store, "overwrite", full)
        run()
    assert answers(tmp_path / "out") == before
    record = run()
    assert (record["inferred"], record["reused"]) == (0, 9)


@pytest.mark.parametrize("change", ["rewritten", "removed", "added"])
def test_input_that_changes_mid_run_is_never_silent(run, tmp_path, monkeypatch, change):
    before, path = answers(tmp_path / "out"), write(tmp_path / "in/a.parquet", **corpus(5, seed=3))
    infer = answering._infer

    def meddle(*arguments):
        infer(*arguments)
        path.unlink() if change == "removed" else write(
            path if change == "rewritten" else path.with_stem("b"), **corpus(5)
        )

    monkeypatch.setattr(answering, "_infer", meddle)
    if change == "added":
        assert "1 file(s) arrived during the run" in run("in")["notes"][0]
    else:
        with pytest.raises(SpanmillError, match="changed during the run"):
            run("in")
        assert answers(tmp_path / "out") == before


@pytest.mark.slow
def test_another_file_system_works_throughout(run, tiny, tmp_path):
    base = f"viewfs://test/mount/{tmp_path.name}"
    for reused in (0, 6):
        assert answer_files(f"{base}/in.parquet", f"{base}/viewed", model=tiny)["reused"] == reused
    assert answers(tmp_path / "viewed") == answers(tmp_path / "out")
    assert evaluate_output(f"{base}/viewed", "question")["rows"] == 6
    assert write_report(f"{base}/viewed") == f"{base}/viewed/report.html"


def test_an_unknown_failure_quotes_no_row():
    message = explain(
        RuntimeError("org.apache.spark.SparkException: TextParsingException: my secret row\n\tat x")
    )
    assert "TextParsingException" in message
    assert "secret" not in message


class Killed(BaseException):
    pass


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_any_step_of_publishing_loses_nothing(spark, tiny, tmp_path, monkeypatch, kind):
    swap = caught_swap(kind, spark, tiny, tmp_path)
    finished, changes_id = False, "fedcba98-7654-3210-fedc-ba9876543210"
    new_changes = SPARK_FILE.replace("01234567-89ab-cdef-0123-456789abcdef", changes_id)
    if kind != "stream":
        write(swap.before / "changes" / SPARK_FILE, document=["old"])
        swap.record.changes = ChangeCounts(new=1, changed=0, gone=0, write_id=changes_id)
    for steps in count():
        output, lives = shutil.copytree(swap.before, tmp_path / str(steps)), iter(range(steps))

        def mortal(step, lives=lives):
            def take(*arguments):
                if next(lives, None) is None:
                    raise Killed
                step(*arguments)

            return take

        with closing(Store(spark, output)) as store:
            folder = Output(store)
            folder.lock.take()
            shutil.copytree(swap.staged, folder.staging.removeprefix("file:") + "/answers")
            write(Path(folder.staging.removeprefix("file:"), "changes", new_changes), document=["new"])
            with monkeypatch.context() as patch, suppress(Killed):
                for name in ("move", "delete", "overwrite"):
                    patch.setattr(store, name, mortal(getattr(store, name)))
                folder.publish(swap.record, swap.stats)
                finished = True
            folder.lock.release()
            swap.check(output, finished=False)
            if kind == "whole" and (output / "answers").exists():  # here a folder is renamed in one step
                assert [row["id"] for row in answers(output)] in (swap.old_ids, swap.new_ids)
            with Output(store).locked(swap.record.kind):
                swap.check(output, finished=True)
            if kind != "stream":
                is_new = Output(store).record().run_id == swap.record.run_id
                assert [path.name for path in output.glob("changes/*")] == [
                    new_changes if is_new else SPARK_FILE
                ]
        if finished:
            break
    assert steps > 7
    assert [row["id"] for row in answers(output)] == swap.new_ids


def test_litter_from_browsers_notebooks_and_committers_blocks_nothing(run, tmp_path):
    output = tmp_path / "out"
    for folder in [output, *(path for path in output.rglob("*") if path.is_dir())]:
        (folder / ".DS_Store").write_bytes(b"\0")
        (folder / ".ipynb_checkpoints").mkdir()
        (folder / ".ipynb_checkpoints/run-checkpoint.json").write_text("{}")
    for name in ("_started_123", "_committed_123", "_committed_vacuum456"):
        (output / "answers" / name).write_text("{}")
    assert "<b>6</b>rows" in Path(write_report(output)).read_text()
    assert run()["reused"] == 6


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff{"])
def test_damaged_private_files_are_passed_over(run, spark, tmp_path, monkeypatch, caplog, content):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.01)
    private = tmp_path / "out/_spanmill"
    (private / "staging/cut").mkdir(parents=True)
    for name in ("history/0.json", "claims/dead.json", "staging/cut/run.json"):
        (private / name).write_bytes(content)
    (tmp_path / "out/run.json").unlink()
    with closing(Store(spark, tmp_path / "out")) as store, (output := Output(store)).locked("answer"):
        assert [record.rows for record in (*output.history(), output.record())] == [6, 6]
    assert "history/0.json is damaged" in caplog.text
