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
PEER_BATCH = 256
CHECKED_ROWS = 500
RELOADS = 3
LEAST_AGREEMENT = 0.97  # random weights leave some spans nearly tied


def report(**figures):
    print(json.dumps(figures), flush=True)


class Case:
    """A model with random weights at a real shape, and text at SQuAD's lengths: five questions a context."""

    def __init__(self, folder, rehearsal):
        self.folder, self.rehearsal = folder, rehearsal
        self.device = torch.device("cpu") if rehearsal else torch.device("cuda", 0)
        self.layers, self.width = SHAPES[folder.name]
        rng = random.Random(0)
        self.words = sorted(
            {"".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 7))) for _ in range(20_000)}
        )
        self.count = 40 if rehearsal else 240_000 // self.layers
        lengths = (min(360, int(rng.lognormvariate(5.03, 0.38))) for _ in range(self.count // 5))
        contexts = [" ".join(rng.choices(self.words, k=length)) for length in lengths]
        questions = [" ".join(rng.choices(self.words, k=11)) for _ in range(self.count)]
        self.rows = questions, [context for context in contexts for _ in range(5)]
        self.checked = [column[:CHECKED_ROWS] for column in self.rows]
        self.settings = {"device": "cuda", "always_answer": True}

    def on_gpu(self):
        if not self.rehearsal:
            return nullcontext()
        from fake_gpu import fake_gpu

        return fake_gpu()

    def peer_model(self):
        from transformers import AutoModelForQuestionAnswering, AutoTokenizer

        module = AutoModelForQuestionAnswering.from_pretrained(self.folder).eval().to(self.device)
        return module, AutoTokenizer.from_pretrained(self.folder)

    def agreement(self, answers):
        right = json.loads((self.folder.parent / f"{self.folder.name}.json").read_text())
        return float(np.mean([ours == theirs for ours, theirs in zip(answers, right, strict=True)]))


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


def machine(case):
    report(python=sys.version.split()[0], torch=torch.__version__, cuda=torch.version.cuda)
    report(c_compiler_for_triton=shutil.which("gcc") or shutil.which("clang"))
    if not case.rehearsal:
        if not torch.cuda.is_available():
            sys.exit("torch sees no GPU that it can use: check nvidia-smi, or pass --device cpu to rehearse")
        gpu = torch.cuda.get_device_properties(0)
        report(gpu=gpu.name, capability=f"{gpu.major}.{gpu.minor}", memory_gb=round(gpu.total_memory / 2**30))


def reference(case):
    """Saves the model, and the answers that transformers gives in fp32."""
    import transformers

    case.folder.mkdir()
    (case.folder / "vocab.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *case.words])
    )
    config = transformers.BertConfig(
        vocab_size=len(case.words) + 5,
        hidden_size=case.width,
        num_hidden_layers=case.layers,
        num_attention_heads=case.width // 64,
        intermediate_size=4 * case.width,
    )
    torch.manual_seed(0)
    module = transformers.BertForQuestionAnswering(config)
    # Logits as far apart as a trained model's, so that close calls are about as rare.
    module.qa_outputs.weight.data *= 8
    module.save_pretrained(case.folder)
    torch.backends.cuda.matmul.allow_tf32 = False
    right = peer(*case.peer_model(), *case.checked, case.device)
    (case.folder.parent / f"{case.folder.name}.json").write_text(json.dumps(right))


def one_process(case):
    from backends import backend_of, plan_of

    from spanmill.reader import Reader

    with case.on_gpu():
        reader = Reader(case.folder, **case.settings).load()
        same = case.agreement(reader.answer(*case.checked)["answer"].to_pylist())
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

        singles = [
            best_seconds(partial(reader.answer, [q], [c]), 1) for q, c in zip(*case.checked, strict=True)
        ]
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
        same = case.agreement(reader.answer(*case.checked)["answer"].to_pylist())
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
            same.append(case.agreement(reader.answer(*case.checked)["answer"].to_pylist()))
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
    rows = [column[: max(40, case.count // 4)] for column in case.rows]
    for kind, model in (("eager", module), ("compiled", compiled)):
        seconds = best_seconds(partial(peer, model, tokenizer, *rows, case.device))
        report(**{f"transformers_{kind}_rows_per_s": len(rows[0]) / seconds})


if __name__ == "__main__":
    step, folder, device = sys.argv[1:]
    globals()[step](Case(Path(folder), rehearsal=device == "cpu"))
