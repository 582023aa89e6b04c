"""The steps of gpu.py, which runs each in a process of its own. A step prints its figures as it gets them."""

import json
import multiprocessing
import random
import shutil
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch

SHAPES = {
    "default": (6, 768),
    "bert-base": (12, 768),
    "bert-large": (24, 1024),
    "tiny": (2, 64),
}  # layers, width
MLPERF_WINDOWS_PER_S = 7878  # BERT-large on one H100, Inference v3.1
PEER_ROWS, PEER_BATCH, PEER_WINDOW = 12_000, 256, 384
CHECKED_ROWS = 500
LONE_ROWS = 200
RELOADS = 3
LEAST_AGREEMENT = 0.97  # random weights leave some spans nearly tied


def report(**figures):
    print(json.dumps(figures), flush=True)


class Case:
    """A model and its rows: the user's own, or random weights at a real shape with generated text."""

    def __init__(self, folder, rehearsal):
        self.folder, self.rehearsal, self.is_own = folder, rehearsal, folder.name not in SHAPES
        self.device = torch.device("cpu") if rehearsal else torch.device("cuda", 0)
        if self.is_own:
            from pyarrow import parquet

            table = parquet.read_table(folder.with_suffix(".parquet"))
            # A repeated row would be read only once.
            pairs = dict.fromkeys(
                zip(table["question"].to_pylist(), table["context"].to_pylist(), strict=True)
            )
            self.rows = [list(column) for column in zip(*pairs, strict=True)]
        else:
            self.rows = generated_rows(40 if rehearsal else 240_000 // SHAPES[folder.name][0])
        self.count = len(self.rows[0])
        self.checked = [column[: None if self.is_own else CHECKED_ROWS] for column in self.rows]
        self.settings = {"device": "cuda", "always_answer": not self.is_own}

    def on_gpu(self):
        if not self.rehearsal:
            return nullcontext()
        from fake_gpu import fake_gpu

        return fake_gpu()

    def peer_model(self):
        from transformers import AutoModelForQuestionAnswering, AutoTokenizer

        module = AutoModelForQuestionAnswering.from_pretrained(self.folder, dtype=torch.float32)
        return module.eval().to(self.device), AutoTokenizer.from_pretrained(self.folder)

    def agreement(self, reader):
        answers = reader.answer(*self.checked)["answer"].to_pylist()
        right = json.loads(self.folder.with_suffix(".json").read_text())
        return float(np.mean([ours == theirs for ours, theirs in zip(answers, right, strict=True)]))


def generated_words():
    rng = random.Random(0)
    return sorted({"".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 7))) for _ in range(20_000)})


def generated_rows(count):
    """At SQuAD's lengths, with five questions a context."""
    rng, words = random.Random(0), generated_words()
    lengths = (min(360, int(rng.lognormvariate(5.03, 0.38))) for _ in range(count // 5))
    contexts = [" ".join(rng.choices(words, k=length)) for length in lengths]
    questions = [" ".join(rng.choices(words, k=11)) for _ in range(count)]
    return questions, [context for context in contexts for _ in range(5)]


def peer_batches(tokenizer, encoded, device):
    """Rows of like length, padded: their numbers, and what the model takes."""
    order = np.argsort([len(ids) for ids in encoded["input_ids"]])
    for first in range(0, len(order), PEER_BATCH):
        rows = order[first : first + PEER_BATCH]
        length = -(-len(encoded["input_ids"][rows[-1]]) // 32) * 32
        feed = np.zeros((len(encoded.keys()), len(rows), length), np.int64)
        feed[0] = tokenizer.pad_token_id
        for grid, values in zip(feed, encoded.values(), strict=True):
            for at, row in enumerate(rows):
                grid[at, : len(values[row])] = values[row]
        yield rows, dict(zip(encoded.keys(), torch.from_numpy(feed).to(device), strict=True))


def peer_encoded(tokenizer, questions, contexts):
    """One window for a row, so the peer is spared the rest of a long context."""
    return tokenizer(questions, contexts, truncation="only_second", max_length=PEER_WINDOW)


@torch.inference_mode()
def peer(module, tokenizer, questions, contexts, device):
    """transformers on length-sorted batches, with spans chosen on the device."""
    encoded, order, chosen = peer_encoded(tokenizer, questions, contexts), [], []
    for rows, feed in peer_batches(tokenizer, encoded, device):
        output = module(**feed)
        separators = feed["input_ids"] == tokenizer.sep_token_id
        outside = separators | (separators.cumsum(1) == 0) | (feed["attention_mask"] == 0)
        start, end = (
            side.float().masked_fill(outside, -1e9) for side in (output.start_logits, output.end_logits)
        )
        ends = torch.nn.functional.pad(end, (0, 29), value=-1e9).unfold(1, 30, 1)
        chosen.append((start[..., None] + ends).flatten(1).argmax(1))
        order += rows.tolist()
    answers = [None] * len(order)
    for row, flat in zip(order, torch.cat(chosen).tolist(), strict=True):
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


def machine(case):
    report(python=sys.version.split()[0], torch=torch.__version__, cuda=torch.version.cuda)
    report(c_compiler_for_triton=shutil.which("gcc") or shutil.which("clang"))
    if not case.rehearsal:
        if not torch.cuda.is_available():
            sys.exit("torch sees no GPU that it can use: check nvidia-smi, or pass --device cpu to rehearse")
        gpu = torch.cuda.get_device_properties(0)
        report(gpu=gpu.name, capability=f"{gpu.major}.{gpu.minor}", memory_gb=round(gpu.total_memory / 2**30))


def save_random_model(folder):
    import transformers

    folder.mkdir()
    (layers, width), words = SHAPES[folder.name], generated_words()
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]))
    config = transformers.BertConfig(
        vocab_size=len(words) + 5,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        intermediate_size=4 * width,
    )
    torch.manual_seed(0)
    module = transformers.BertForQuestionAnswering(config)
    # Logits as far apart as a trained model's, so that close calls are about as rare.
    module.qa_outputs.weight.data *= 8
    module.save_pretrained(folder)


def read_with_transformers(case):
    """transformers' logits under the reader's rules: real text needs cleaning, windows and no-answer."""
    from spanmill.reader import Reader
    from spanmill.reader.backends.backend import Backend
    from spanmill.reader.backends.budget import TokenBudget
    from spanmill.reader.backends.cuda.runner import GpuRunner
    from spanmill.reader.backends.padded import transformers_forward

    module, tokenizer = case.peer_model()
    with case.on_gpu():
        forward, runner = transformers_forward(module, tokenizer.pad_token_id), GpuRunner(case.device)
        backend = Backend("transformers", forward, runner, TokenBudget(2**14), padded=True)
        return (
            Reader(case.folder, backend=backend, **case.settings).answer(*case.checked)["answer"].to_pylist()
        )


def reference(case):
    """Saves the answers that transformers gives in fp32."""
    torch.backends.cuda.matmul.allow_tf32 = False
    if case.is_own:
        right = read_with_transformers(case)
    else:
        save_random_model(case.folder)
        right = peer(*case.peer_model(), *case.checked, case.device)
    case.folder.with_suffix(".json").write_text(json.dumps(right))


def one_process(case):
    from backends import backend_of, plan_of

    from spanmill.reader import Reader

    with case.on_gpu():
        reader = Reader(case.folder, **case.settings).load()
        same = case.agreement(reader)
        loading = reader.stats.take()
        report(same_as_transformers_fp32=same, fallbacks=loading.fallbacks, **loading.facts)
        report(load_seconds=loading.seconds["load"] + loading.seconds["warmup"])

        report(rows_per_s=case.count / best_seconds(lambda: reader.answer(*case.rows)))
        work = reader.stats.take()
        report(redone=work.counts["redone"] / work.counts["rows"], stage_seconds=work.seconds)

        backend, plan = backend_of(reader), plan_of(reader, *case.rows)
        parts = plan.batches(plan.parts_of(plan.readable), backend.budget.tokens)
        batches = [plan.pack(each).windows.to(case.device) for each in parts]
        with backend.runner.active(), torch.inference_mode():
            seconds = best_seconds(lambda: [backend.forward(windows).values for windows in batches][-1].cpu())
        report(model_only_windows_per_s=(rate := int(plan.part_windows.sum()) / seconds))
        if case.folder.name == "bert-large":
            report(share_of_mlperf=rate / MLPERF_WINDOWS_PER_S)

        lone_rows = list(zip(*case.rows, strict=True))[:: max(1, case.count // LONE_ROWS)]
        singles = [best_seconds(partial(reader.answer, [q], [c]), 1) for q, c in lone_rows]
        p50, p99 = (1000 * np.percentile(singles, [50, 99])).tolist()
        report(one_row_p50_ms=p50, one_row_p99_ms=p99)
    if same < LEAST_AGREEMENT:
        sys.exit("answers differ from transformers in fp32")


def _task(case, threads, together, spans):
    from spanmill.reader import Reader

    try:
        with case.on_gpu():
            reader = Reader(case.folder, **case.settings, threads=threads).load()
            reader.answer(*case.checked)
            together.wait()
            started = time.monotonic()
            reader.answer(*case.rows)
            spans.put((started, time.monotonic()))
    except BaseException:
        together.abort()
        raise


def shared(case):
    """As many processes as Spark would run tasks on this GPU, each reading all the rows."""
    from spanmill.reader.backends.cuda import nvml, sharing
    from spanmill.reader.local_model import usable_cores

    threads = 1 if case.rehearsal else sharing.task_cpus(usable_cores(), nvml.visible_gpus()[:1], models=1)
    count, spawning = 2 if case.rehearsal else usable_cores() // threads, multiprocessing.get_context("spawn")
    together, spans = spawning.Barrier(count), spawning.SimpleQueue()
    tasks = [spawning.Process(target=_task, args=(case, threads, together, spans)) for _ in range(count)]
    for task in tasks:
        task.start()
    for task in tasks:
        task.join()
    if any(task.exitcode for task in tasks):
        sys.exit(f"not all of {count} processes could read on the GPU")
    starts, ends = zip(*(spans.get() for _ in tasks), strict=True)
    report(processes=count, shared_rows_per_s=count * case.count / (max(ends) - min(starts)))


def out_of_memory(case):
    from backends import watched

    limit = 1024

    def greedy(windows):
        if windows.token_count > limit:
            if case.rehearsal:
                raise torch.OutOfMemoryError
            torch.empty(2 * torch.cuda.mem_get_info(case.device)[1], dtype=torch.uint8, device=case.device)

    with case.on_gpu():
        reader = watched(case.folder, greedy, **case.settings, batch_tokens=2 * limit)
        same = case.agreement(reader)
    report(same_after_out_of_memory=same, out_of_memory_retries=reader.stats.counts["out_of_memory"])
    if same < LEAST_AGREEMENT:
        sys.exit("answers differ from transformers in fp32")


def reload(case):
    """A model is dropped while its successor lives, again and again, and others take the freed memory."""
    from spanmill.reader import Reader

    def load():
        # Small batches, since cuBLAS needs its workspace most for those.
        return Reader(case.folder, **case.settings, batch_tokens=512).load()

    with case.on_gpu():
        reader, same, held = load(), [], []
        for _ in range(RELOADS):
            old, reader = reader, load()
            old.close()
            taken = torch.ones(2**26, dtype=torch.uint8, device=case.device)
            same.append(case.agreement(reader))
            if not taken.all():
                sys.exit("a graph wrote to memory that is no longer its own")
            del taken
            held.append(0 if case.rehearsal else torch.cuda.memory_allocated() / 2**20)
    report(same_after_reload=min(same), mb_gained_over_reloads=held[-1] - held[0])
    if min(same) < LEAST_AGREEMENT or reader.stats.facts["path"] != "graphs":
        sys.exit("after a reload, answers differ from transformers in fp32 or no longer come from graphs")


def transformers_fp16(case):
    module, tokenizer = case.peer_model()
    compiled = torch.compile(module.half(), dynamic=True, backend="eager" if case.rehearsal else "inductor")
    rows = [column[:PEER_ROWS] for column in case.rows]
    feeds = [feed for _, feed in peer_batches(tokenizer, peer_encoded(tokenizer, *rows), case.device)]

    @torch.inference_mode()
    def forward_all(model):
        return [model(**feed).start_logits for feed in feeds][-1].cpu()

    for kind, model in (("eager", module), ("compiled", compiled)):
        seconds = best_seconds(partial(peer, model, tokenizer, *rows, case.device))
        report(**{f"transformers_{kind}_rows_per_s": len(rows[0]) / seconds})
        seconds = best_seconds(partial(forward_all, model))
        report(**{f"transformers_{kind}_model_only_windows_per_s": len(rows[0]) / seconds})


if __name__ == "__main__":
    step, folder, device = sys.argv[1:]
    globals()[step](Case(Path(folder), rehearsal=device == "cpu"))
