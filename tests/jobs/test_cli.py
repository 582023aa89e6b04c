import json
import subprocess

import pytest
from click.testing import CliRunner
from processes import spanmill
from tables import ROOT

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


def test_spark_submit_runs_the_job_and_the_command_evaluates_it(tmp_path):
    command = ["spark-submit", ROOT / "jobs/answer.py", ROOT / "data/sample.jsonl", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "8 answered, 1 no_answer, 1 invalid, 0 failed" in result.stdout
    assert len((result.stdout + result.stderr).splitlines()) < 15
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
