import json
import re
import subprocess

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from processes import free_port, spanmill
from tables import ROOT, write

from spanmill import jobs
from spanmill.configs import load_settings
from spanmill.jobs.cli import command as cli


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["--top-k", "many"], {}, "bad setting top_k"),
        (["--topk", "2"], {}, "--top-k"),
        ([], {"JAVA_HOME": "/absent"}, "needs Java 17"),
        (["--context-col", "body"], {}, "no column 'body'"),
        (["--master", "nonsense"], {}, "--master|Master"),
    ],
)
def test_a_mistake_gets_one_line_and_no_traceback(tiny, tmp_path, arguments, environment, message):
    result = spanmill(
        "answer", ROOT / "data/sample.parquet", tmp_path / "out", "--model", tiny, *arguments, **environment
    )
    [line] = result.stderr.splitlines()
    assert any(part in line for part in message.split("|"))
    assert (result.returncode != 0, result.stdout) == (True, "")


@pytest.mark.slow
def test_spark_submit_runs_the_job_and_the_command_evaluates_it(tmp_path):
    command = ["spark-submit", ROOT / "jobs/answer.py", ROOT / "data/sample.jsonl", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "8 answered, 1 no_answer, 1 invalid, 0 failed" in result.stdout
    assert len((result.stdout + result.stderr).splitlines()) < 15
    empty = write(tmp_path / "empty.parquet", pq.read_table(ROOT / "data/sample.parquet")[:0])
    result = spanmill("answer", empty, tmp_path / "out")
    assert (result.returncode, "--allow-shrink" in result.stderr) == (1, True)
    result = spanmill("evaluate", tmp_path / "out", "--gold-col", "gold", "--json")
    assert json.loads(result.stdout)["f1"] > 80
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [([], (True, True)), (["--no-always-answer"], (False, True)), (["--quotes"], (True, False))],
)
def test_a_flag_turns_off_what_the_file_turns_on(tmp_path, monkeypatch, flags, wanted):
    (tmp_path / "job.toml").write_text("always_answer = true\nno_quotes = true")
    seen = []
    monkeypatch.setattr(jobs, "stream_files", lambda *_, drain, **given: seen.append(load_settings(**given)))
    result = CliRunner().invoke(cli, ["stream", "in", "out", "--config", str(tmp_path / "job.toml"), *flags])
    assert result.exit_code == 0
    assert (seen[0].always_answer, seen[0].no_quotes) == wanted


@pytest.mark.slow
def test_json_prints_the_record_and_log_lines_have_times(tiny, tmp_path):
    flags = [
        "--model",
        tiny,
        "--json",
        "--limit",
        3,
        "--partition-by",
        "id",
        "--pushgateway",
        f"127.0.0.1:{free_port()}",
    ]
    result = spanmill("answer", ROOT / "data/sample.parquet", tmp_path / "out", *flags)
    assert json.loads(result.stdout) == json.loads((tmp_path / "out/run.json").read_text())
    assert len(json.loads(result.stdout)["partitions"]) == 3
    assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4} metrics were not pushed", result.stderr)
