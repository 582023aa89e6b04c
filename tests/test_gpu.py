"""The GPU path's logic, rehearsed on the CPU. The tests that need a card skip without one."""

import gc
import json
import os
import subprocess
import sys
import weakref

import pytest
import torch
from tables import ROOT
from tiny_models import pairs

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.session import spark_defaults
from spanmill.reader import Reader, cards, rows, worker
from spanmill.reader.graphs import Bucketed, bucket_sizes
from spanmill.reader.lanes import StreamLane
from spanmill.reader.torch_ops import TorchOps
from spanmill.udfs import cache
from spanmill.udfs.placement import MISSING, card_of_address, take_slot

CPU = torch.device("cpu")
ROWS = pairs(60, words=(5, 200))
card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def right(tiny):
    return Reader(tiny, precision="fp32", device="cpu").answer(*ROWS)["answer"]


@pytest.fixture
def staged(tiny, monkeypatch):
    """A reader whose 'card' is the CPU behind the GPU's lane. `before` runs ahead of each forward pass."""

    def make(before=lambda windows: None, **settings):
        monkeypatch.setattr(cards, "card_count", lambda: 1)
        monkeypatch.setattr(
            worker,
            "StreamLane",
            type("Lane", (StreamLane,), {"__init__": lambda self, _: StreamLane.__init__(self, CPU)}),
        )
        reader = Reader(tiny, precision="fp32", batch_tokens=2048, **settings)
        path = reader.worker.engine.fast
        model = path.model
        object.__setattr__(path, "model", lambda windows: (before(windows), model(windows))[1])
        return reader

    return make


def test_batches_overlap_and_buffers_are_reused(staged, right, monkeypatch):
    monkeypatch.setattr(rows, "_CHUNK_ROWS", 45)
    reader = staged()
    assert reader.answer(*ROWS)["answer"] == right
    buffers = {id(pair) for pair in reader.worker.engine.lane._buffers}
    assert len(buffers) == StreamLane.depth
    assert reader.answer(*ROWS)["answer"] == right
    assert {id(pair) for pair in reader.worker.engine.lane._buffers} == buffers


def test_out_of_memory_halves_the_batch(staged, right):
    def small(windows):
        if windows.fields.shape[1] > 600:
            raise torch.OutOfMemoryError

    reader = staged(small)
    assert reader.answer(*ROWS)["answer"] == right
    assert 384 <= reader.worker.engine.budget <= 600
    assert reader.stats.sums["out_of_memory"] > 0
    assert reader.stats.fallbacks == []


@pytest.mark.parametrize("failure", [torch.OutOfMemoryError, RuntimeError])
def test_a_card_that_fails_mid_run_is_left_for_the_cpu(staged, right, failure):
    def dying():
        lives = iter(range(2))

        def before(windows):
            if next(lives, None) is None:
                raise failure

        return before

    reader = staged(dying())
    assert reader.answer(*ROWS)["answer"] == right
    assert reader.stats.fallbacks[0].startswith("GPU dropped")
    assert not isinstance(reader.worker.engine.lane, StreamLane)
    with pytest.raises(SpanmillError, match="cannot use the GPU"):
        staged(dying(), device="cuda").answer(*ROWS)


def test_a_bad_row_is_not_blamed_on_the_card(staged):
    def picky(windows):
        if 5 in windows.lengths:
            raise RuntimeError

    reader = staged(picky)
    statuses = reader.answer(["a", *ROWS[0]], ["b", *ROWS[1]])["status"].to_pylist()
    assert (statuses[0], statuses.count("failed"), reader.stats.fallbacks) == ("failed", 1, [])


def test_a_missing_card_is_noted_or_refused(tiny, monkeypatch):
    monkeypatch.setattr(cards, "card_count", lambda: 0)
    bundle = Reader(tiny).bundle
    assigned = Reader.from_bundle(bundle, Settings(), card=0)
    assert assigned.answer(*pairs(1)).num_rows == 1
    assert assigned.stats.fallbacks[0] == "GPU dropped: torch does not see card 0"
    with pytest.raises(SpanmillError, match="set device to auto or cpu"):
        Reader(tiny, device="cuda").answer(*pairs(1))


def test_bucket_padding_changes_no_logit(tiny):
    from spanmill.reader.encoder import Encoder
    from spanmill.reader.paths import Section

    reader = Reader(tiny, precision="fp32", device="cpu")
    encoder = Encoder(reader.bundle.manifest.shape, Section(reader.bundle, "weight/"), TorchOps())
    seen = []
    bucketed = Bucketed(
        lambda windows: (seen.append(windows.fields.shape[1]), encoder(windows))[1], CPU, 1024, 384
    )
    for count in (9, 1, 4, 40):
        plan = reader.worker._plan(list(zip(*pairs(count, words=(20, 30)), strict=True)))
        windows = plan.pack(plan.parts_of(plan.readable)).windows
        assert torch.allclose(bucketed(windows).values, encoder(windows).values, atol=1e-5)
    assert bucket_sizes(1024) == [1024, 512, 256]
    assert seen == [1024, 256, 512, windows.fields.shape[1]]


def test_the_budget_follows_free_memory(real):
    budgets = [
        cards.token_budget(free << 20, 330 << 20, real.bundle.manifest, 384)
        for free in (0, 1000, 2000, 80_000)
    ]
    assert budgets == [384, 4096, 8192, 32_768]


@pytest.mark.parametrize(
    ("address", "visible", "index"),
    [
        ("2", None, 2),
        ("3", "2,3", 1),
        ("0", "2, 3", 0),
        ("1", "1,0", 0),
        ("GPU-b", "GPU-a,GPU-b", 1),
        ("5", "2,3", MISSING),
        ("0", "", MISSING),
    ],
)
def test_an_address_becomes_torchs_index(address, visible, index):
    assert card_of_address(address, visible) == index


def test_local_workers_spread_over_the_cards(tmp_path):
    slots = [take_slot(2, tmp_path) for _ in range(3)]
    assert [card for card, _ in slots] == [0, 1, 0]
    slots[1][1].release()
    assert take_slot(2, tmp_path)[0] == 1


def test_one_worker_per_card_by_default(monkeypatch):
    cluster = {
        "spark.master": "yarn",
        "spark.executor.cores": "16",
        "spark.executor.resource.gpu.amount": "2",
    }
    defaults = spark_defaults(cluster, Settings())
    assert (defaults["spark.task.resource.gpu.amount"], defaults["spark.task.cpus"]) == ("1", "8")
    monkeypatch.setattr("spanmill.jobs.session.visible_card_count", lambda: 2)
    assert spark_defaults({"spark.master": "local[8]"}, Settings())["spark.task.cpus"] == "4"
    assert spark_defaults({"spark.master": "local[8]"}, Settings(device="cpu"))["spark.task.cpus"] == "1"


def test_a_worker_frees_a_model_that_it_no_longer_needs(family, monkeypatch):
    monkeypatch.setattr(cache, "locate", lambda bundle: bundle)
    first, second = (Reader(family("bert", seed)).bundle for seed in (0, 1))
    settings = Settings(device="cpu")
    [reader] = cache.hold([first], settings, 0, spare=1)
    assert cache.hold([second, first], settings, 0, spare=0)[1] is reader
    for bundles, given_card, spare in (([first], 1, 1), ([second], 1, 0)):  # another card, then another model
        model = weakref.ref(reader.worker.engine.fast.model)
        [reader] = cache.hold(bundles, settings, given_card, spare)
        gc.collect()
        assert model() is None


@pytest.mark.parametrize(("visible", "addresses"), [("2, 3", ["2", "3"]), ("", [])])
def test_the_discovery_script_lists_visible_cards(visible, addresses):
    output = subprocess.check_output(
        [ROOT / "configs/find-gpus.sh"], env=os.environ | {"CUDA_VISIBLE_DEVICES": visible}
    )
    assert json.loads(output) == {"name": "gpu", "addresses": addresses}


def test_the_gpu_benchmark_rehearses_on_the_cpu():
    command = [sys.executable, ROOT / "benchmarks/gpu.py", "--device", "cpu", "--quick"]
    [result] = map(json.loads, subprocess.check_output(command, text=True).splitlines())
    assert result["same_as_transformers_fp32"] >= 0.95
    assert result["out_of_memory_retries"] > 0


@card
def test_a_card_gives_the_cpus_answers_with_flat_memory(tiny, right):
    reader = Reader(tiny, device="cuda").load()
    assert sum(a != b for a, b in zip(reader.answer(*ROWS)["answer"], right, strict=True)) <= 1
    assert reader.stats.facts["path"].endswith("+graphs")
    assert reader.stats.facts["gpu_name"]
    held = torch.cuda.memory_allocated()
    for _ in range(20):
        reader.answer(*ROWS)
    assert torch.cuda.memory_allocated() == held
    reader.close()
    assert torch.cuda.memory_allocated() < held
