"""Real kills of the command, of a stream and of an executor."""

import json
import os
import signal
from contextlib import suppress

import pandas as pd
import psutil
import pytest
from processes import spanmill, started, wait_for
from tables import ROOT, answers, corpus, expected, write

from spanmill.reader import Reader

pytestmark = pytest.mark.slow

SLOW = corpus(2400, words=(150, 250))


def finished_tasks(output):
    return len(list(output.glob("_spanmill/results/*/part-*")))


def executors_of(process):
    """Each executor once: a helper that one starts has its command line for a moment, and may end at any."""
    found = {}
    for child in process.children(recursive=True):  # parents come before their children
        with suppress(psutil.NoSuchProcess):
            command = child.cmdline()
            if "--executor-id" in command:
                found.setdefault(command[command.index("--executor-id") + 1], child)
    return list(found.values())


@pytest.fixture(scope="module")
def slow_answers(tiny):
    return expected(Reader(tiny), SLOW)


def test_after_a_kill_the_same_command_resumes(tiny, tmp_path, slow_answers):
    output = tmp_path / "out"
    arguments = [
        "answer",
        write(tmp_path / "in.parquet", **SLOW),
        output,
        "--model",
        tiny,
        "--master",
        "local[2]",
    ]
    with started("spanmill", *arguments) as process:
        wait_for(lambda: finished_tasks(output) >= 6, process)
    assert not (output / "answers").exists()
    result = spanmill(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    record = json.loads((output / "run.json").read_text())
    assert record["reused"] > 400
    assert record["inferred"] + record["reused"] == 2400
    assert answers(output) == slow_answers


def test_a_stream_follows_new_files_across_a_kill(tiny, tmp_path):
    rows, output = corpus(9), tmp_path / "out"
    arguments = ["stream", tmp_path / "in", output, "--model", tiny]

    def arrive(first):
        part = write(
            tmp_path / "new.parquet", **{name: values[first : first + 3] for name, values in rows.items()}
        )
        (tmp_path / "in").mkdir(exist_ok=True)
        part.rename(tmp_path / f"in/{first}.parquet")

    arrive(0)
    with started("spanmill", *arguments) as process:
        wait_for((output / "run.json").exists, process)
        arrive(3)
        wait_for(lambda: any(output.glob("answers/batch-*1-part*")), process)
    arrive(6)
    assert spanmill(*arguments, "--drain").returncode == 0
    assert answers(output) == expected(Reader(tiny), rows)


def test_a_cluster_ships_the_model_assigns_gpus_and_survives_losing_an_executor(tiny, tmp_path, slow_answers):
    output, config = tmp_path / "out", tmp_path / "cluster.toml"
    script = ROOT / "configs/find-gpus.sh"
    config.write_text(f"""
model = "{tiny}"
master = "local-cluster[2,1,1024]"
[spark]
"spark.ui.enabled" = false
"spark.driver.host" = "127.0.0.1"
"spark.executorEnv.HF_HUB_OFFLINE" = 1
"spark.executorEnv.CUDA_VISIBLE_DEVICES" = "55,77"
"spark.executor.resource.gpu.amount" = 1
"spark.worker.resource.gpu.amount" = 1
"spark.worker.resource.gpu.discoveryScript" = "{script}"
""")
    source = write(tmp_path / "in.parquet", **SLOW)
    with started(
        "spanmill", "answer", source, output, "--config", config, CUDA_VISIBLE_DEVICES="77"
    ) as process:
        wait_for(lambda: finished_tasks(output) >= 4, process)
        executors = executors_of(process)
        assert len(executors) == 2
        assert any(name.startswith("spanmill-") for name in os.listdir(executors[0].cwd()))  # noqa: PTH208
        executors[0].send_signal(signal.SIGKILL)
        assert process.wait() == 0
    assert answers(output) == slow_answers
    # Each task was given address 77, the second that it may see. That is not there, so it took its CPU.
    stats = pd.read_parquet(output / "stats")
    assert set(stats.device) == {"cpu"}
    assert all("GPU dropped: torch does not see GPU 1" in reasons for reasons in stats.fallbacks)
