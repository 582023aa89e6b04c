"""Check and time the GPU path beside transformers. Needs no Spark, no network and no installation.

python benchmarks/gpu.py                       # on a GPU
python benchmarks/gpu.py --device cpu --quick  # a rehearsal

Weights are random, at real shapes, and the text is generated at SQuAD's lengths. A line of JSON per model.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
import types
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import transformers

if find_spec("spanmill") is None:  # a bare checkout
    sys.modules["spanmill"] = types.ModuleType("spanmill")
    sys.modules["spanmill"].__path__ = [str(Path(__file__).resolve().parent.parent)]

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/support"))

from backends import backend_of, plan_of, watched
from fake_gpu import fake_gpu

from spanmill.reader import Reader

SHAPES = {"default": (6, 768), "bert-base": (12, 768), "bert-large": (24, 1024)}  # layers, width
MLPERF_WINDOWS_PER_S = 7878  # BERT-large on one H100, Inference v3.1
SETTINGS = {"device": "cuda", "always_answer": True}
PEER_BATCH = 256
NO_MORE_COMPILING_SECONDS = 240  # compiling takes a minute or more, and the whole run has eight


def make_model(folder, words, layers, width):
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    config = transformers.BertConfig(
        vocab_size=len(words) + 5,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        intermediate_size=4 * width,
    )
    module = transformers.BertForQuestionAnswering(config).eval()
    # Logits as far apart as a trained model's, so that close calls are about as rare.
    module.qa_outputs.weight.data *= 8
    module.save_pretrained(folder)
    return module


def make_rows(rng, words, count):
    """Five questions a context, and 177 tokens a row."""
    lengths = (min(360, int(rng.lognormvariate(5.03, 0.38))) for _ in range(count // 5))
    contexts = [" ".join(rng.choices(words, k=length)) for length in lengths]
    return [" ".join(rng.choices(words, k=11)) for _ in range(5 * len(contexts))], np.repeat(
        contexts, 5
    ).tolist()


@torch.inference_mode()
def peer(module, tokenizer, questions, contexts, device):
    """transformers on length-sorted batches, with spans chosen on the device."""
    encoded = tokenizer(questions, contexts, return_token_type_ids=True)
    order = np.argsort([len(ids) for ids in encoded["input_ids"]])
    chosen = []
    for first in range(0, len(order), PEER_BATCH):
        rows = order[first : first + PEER_BATCH]
        length = -(-len(encoded["input_ids"][rows[-1]]) // 32) * 32
        feed = np.zeros((3, len(rows), length), np.int64)
        for at, row in enumerate(rows):
            size = len(encoded["input_ids"][row])
            feed[0, at, :size], feed[1, at, :size] = encoded["input_ids"][row], encoded["token_type_ids"][row]
            feed[2, at, :size] = 1
        ids, segments, mask = torch.from_numpy(feed).to(device)
        output = module(input_ids=ids, token_type_ids=segments, attention_mask=mask)
        outside = (segments == 0) | (ids == tokenizer.sep_token_id)
        start, end = (
            side.float().masked_fill(outside, -1e9) for side in (output.start_logits, output.end_logits)
        )
        ends = torch.nn.functional.pad(end, (0, 29), value=-1e9).unfold(1, 30, 1)
        chosen.append((start[..., None] + ends).flatten(1).argmax(1))
    answers = [None] * len(order)
    for row, flat in zip(order.tolist(), torch.cat(chosen).tolist(), strict=True):
        start, more = divmod(flat, 30)
        found = encoded.encodings[row]
        answers[row] = contexts[row][found.token_to_chars(start)[0] : found.token_to_chars(start + more)[1]]
    return answers


def best_seconds(run, repeats=2):
    run()
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def squeezed(folder, rows, device, limit):
    """Answers from a reader that runs out of memory on batches over `limit`, and how often it did."""

    def greedy(windows):
        if windows.token_count > limit:
            if device.type == "cpu":
                raise torch.OutOfMemoryError
            torch.empty(2 * torch.cuda.mem_get_info(device)[1], dtype=torch.uint8, device=device)

    reader = watched(folder, greedy, **SETTINGS, batch_tokens=2 * limit)
    return reader.answer(*rows)["answer"].to_pylist(), reader.stats.counts["out_of_memory"]


@torch.inference_mode()
def model_only(reader, rows, device):
    backend, plan = (
        backend_of(reader),
        plan_of(reader, *rows),
    )
    batches = [
        plan.pack(parts).windows.to(device)
        for parts in plan.batches(plan.parts_of(plan.readable), backend.budget.tokens)
    ]
    seconds = best_seconds(lambda: [backend.forward(windows).values for windows in batches][-1].cpu())
    return sum(len(windows.lengths) for windows in batches) / seconds


def measure(folder, shape, count, device, compiled):
    name = folder.name
    folder.mkdir()
    rng = random.Random(0)
    words = sorted({"".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 7))) for _ in range(20_000)})
    rows, checked = make_rows(rng, words, count), make_rows(rng, words, min(count, 500))
    module = make_model(folder, words, *shape).to(device)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    reader = Reader(folder, **SETTINGS).load()

    def agreement(ours, theirs):
        return float(np.mean([a == b for a, b in zip(ours, theirs, strict=True)]))

    right = peer(module, tokenizer, *checked, device)
    result = {
        "model": name,
        "same_as_transformers_fp32": agreement(reader.answer(*checked)["answer"].to_pylist(), right),
    }
    result["fallbacks"] = reader.stats.take().fallbacks
    result["rows_per_s"] = count / best_seconds(lambda: reader.answer(*rows))
    result |= reader.stats.facts | {"redone": reader.stats.counts["redone"] / reader.stats.counts["rows"]}
    result["stage_seconds"] = dict(reader.stats.seconds)
    result["model_only_windows_per_s"] = model_only(reader, rows, device)
    if name == "bert-large":
        result["share_of_mlperf"] = result["model_only_windows_per_s"] / MLPERF_WINDOWS_PER_S
    singles = [
        best_seconds(lambda q=q, c=c: reader.answer([q], [c]), 1) for q, c in zip(*checked, strict=True)
    ]
    result["one_row_p50_ms"], result["one_row_p99_ms"] = (1000 * np.percentile(singles, [50, 99])).tolist()

    peers = {"eager": module.half()}
    if compiled:
        peers["compiled"] = torch.compile(
            module, dynamic=True, backend="inductor" if device.type == "cuda" else "eager"
        )
    for kind, model in peers.items():
        result[f"transformers_{kind}_rows_per_s"] = count / best_seconds(
            lambda m=model: peer(m, tokenizer, *rows, device)
        )
    result["times_best_peer"] = result["rows_per_s"] / max(
        result[f"transformers_{kind}_rows_per_s"] for kind in peers
    )

    limit = max(512, backend_of(reader).budget.limit // 2)
    reader.close()
    answers, result["out_of_memory_retries"] = squeezed(folder, checked, device, limit)
    result["same_after_out_of_memory"] = agreement(answers, right)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--quick", action="store_true", help="one tiny model and a few rows")
    arguments, started = parser.parse_args(), time.monotonic()
    device = torch.device("cuda", 0) if arguments.device == "cuda" else torch.device("cpu")
    transformers.utils.logging.disable_progress_bar()
    torch.manual_seed(0)
    wrong = False
    with tempfile.TemporaryDirectory() as cache, fake_gpu() if device.type == "cpu" else nullcontext():
        os.environ["SPANMILL_CACHE"] = cache
        for name, shape in ({"tiny": (2, 64)} if arguments.quick else SHAPES).items():
            count = 40 if arguments.quick else 120_000 // shape[0]
            result = measure(
                Path(cache, name),
                shape,
                count,
                device,
                time.monotonic() - started < NO_MORE_COMPILING_SECONDS,
            )
            print(json.dumps(result), flush=True)
            wrong |= min(result["same_as_transformers_fp32"], result["same_after_out_of_memory"]) < 0.97
    sys.exit("answers differ from transformers in fp32" if wrong else 0)


if __name__ == "__main__":
    main()
