import re
import shutil
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest
from processes import free_port
from prometheus_client.parser import text_string_to_metric_families
from tables import ROOT, corpus, write

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs import answer_files
from spanmill.jobs.outputs.metrics import _registry
from spanmill.jobs.pipeline.run import Run
from spanmill.reader.request import Request
from spanmill.reader.stats import Stats
from spanmill.udfs.worker_stats import Worker


def samples(text):
    families = text_string_to_metric_families(text)
    return {
        (s.name, s.labels.get("status") or s.labels.get("quantile")): s.value
        for f in families
        for s in f.samples
    }


def free_address():
    return f"127.0.0.1:{free_port()}"


def test_every_run_leaves_metrics_even_with_the_gateway_down(spark, tiny, tmp_path):
    source, output = write(tmp_path / "in.parquet", **corpus(5)), tmp_path / "out"
    record = answer_files(source, output, model=tiny, pushgateway=free_address(), always_answer=True)
    good = samples((output / "metrics.prom").read_text())
    assert (good["spanmill_run_success", None], good["spanmill_rows", "answered"]) == (1, 5)
    assert good["spanmill_latency_seconds", "0.99"] == pytest.approx(record["latency_ms"]["p99"] / 1000)
    with pytest.raises(SpanmillError):
        answer_files(source, output, model=tiny, context_col="absent")
    bad, success = (
        samples((output / "metrics.prom").read_text()),
        ("spanmill_last_success_timestamp_seconds", None),
    )
    assert bad["spanmill_run_success", None] == 0
    assert bad[success] == good[success] > 0
    assert set(re.findall(r"spanmill_\w+", (ROOT / "configs/alerts.yml").read_text())) <= set(
        re.findall(r"spanmill_\w+", (output / "metrics.prom").read_text())
    )


def test_each_gpu_has_one_series_whatever_its_workers_call_it():
    workers = {}
    for pid, (uuid, per_cent, celsius) in enumerate(
        [("GPU-a", 20, 70), ("GPU-a", 40, 60), ("GPU-b", 90, 50)]
    ):
        stats = Stats(facts={"device": "cuda:0", "gpu_uuid": uuid}, peaks={"finished": 0})
        stats.note_gpu({"gpu_name": "T4", "gpu_utilisation": per_cent, "gpu_temperature_c": celsius})
        workers[Worker("host", pid, "model")] = stats
    record = Run("run", "input", Settings(), Request(), workers=workers).record()
    found = {
        (sample.name.removeprefix("spanmill_gpu_"), sample.labels["uuid"]): sample.value
        for family in _registry(record, workers, None).collect()
        for sample in family.samples
        if "uuid" in sample.labels
    }
    assert found == {
        ("utilisation_ratio", "GPU-a"): 0.3,
        ("utilisation_ratio", "GPU-b"): 0.9,
        ("temperature_celsius", "GPU-a"): 70,
        ("temperature_celsius", "GPU-b"): 50,
    }


@pytest.mark.skipif(not shutil.which("prometheus-pushgateway"), reason="needs a Pushgateway")
def test_metrics_reach_a_real_pushgateway(spark, tiny, tmp_path):
    address = free_address()
    command = ["prometheus-pushgateway", f"--web.listen-address={address}", "--persistence.file="]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as gateway:
        try:
            for _ in range(50):
                with suppress(OSError), urllib.request.urlopen(f"http://{address}/-/ready"):
                    break
                time.sleep(0.1)
            answer_files(
                write(tmp_path / "in.parquet", **corpus(5)), tmp_path / "out", model=tiny, pushgateway=address
            )
            with urllib.request.urlopen(f"http://{address}/metrics") as response:
                assert samples(response.read().decode())["spanmill_inferred_pairs", None] == 5
        finally:
            gateway.terminate()


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_the_alert_rules_parse():
    assert "10 rules found" in subprocess.check_output(
        ["promtool", "check", "rules", ROOT / "configs/alerts.yml"], text=True
    )
