"""What users would run instead. This runs in the peers' environment (`make peers`), started by the others.

peers.py export MODEL                   convert the model, which is never timed
peers.py serve PEER MODEL               time each Parquet file named on standard input, on one thread
peers.py job PEER MODEL INPUT OUTPUT    a Spark job with the peer in a pandas UDF
peers.py http PEER MODEL PORT           the peer behind FastAPI and uvicorn
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

WINDOW, OVERLAP, LONGEST = 384, 128, 30
BATCH_TOKENS = int(os.environ.get("PEER_BATCH_TOKENS", 1536))  # OpenVINO's fastest of 384 to 6,144 here

loaded = {}


def folder_of(model):
    return Path("out/peers", model.replace("/", "--")).absolute()


def export(model):
    import openvino
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    folder = folder_of(model)
    if (folder / "model.onnx").exists():
        return
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.save_pretrained(folder)
    module = AutoModelForQuestionAnswering.from_pretrained(model, torchscript=True).eval()
    example = dict(tokenizer(["a", "b c"], ["d e f", "g"], padding=True, return_tensors="pt"))
    openvino.save_model(openvino.convert_model(module, example_input=example), folder / "model.xml")
    axes = {name: {0: "batch", 1: "token"} for name in example}
    torch.onnx.export(
        module, (example,), folder / "model.onnx", input_names=list(example), dynamic_axes=axes, dynamo=False
    )


class Sorted:
    """A runtime on length-sorted batches, with neither torch nor transformers imported."""

    def __init__(self, peer, model):
        from tokenizers import Tokenizer

        folder = folder_of(model)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(WINDOW, stride=OVERLAP, strategy="only_second")
        if peer == "openvino":
            import openvino

            # Left to pin its thread, every worker on a machine would take the same core.
            options = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
            compiled = openvino.Core().compile_model(folder / "model.xml", "CPU", options)
            self.forward = lambda feed: compiled(feed).to_tuple()
        else:
            os.environ["ORT_DISABLE_TELEMETRY"] = "1"
            import onnxruntime

            onnxruntime.disable_telemetry_events()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            session = onnxruntime.InferenceSession(folder / "model.onnx", options)
            self.forward = lambda feed: session.run(None, feed)

    def __call__(self, questions, contexts):
        encoded = [self.tokenizer.encode(*pair) for pair in zip(questions, contexts, strict=True)]
        windows = [
            (row, window) for row, first in enumerate(encoded) for window in (first, *first.overflowing)
        ]
        windows.sort(key=lambda item: -len(item[1]))
        best, nulls = [(-np.inf, None)] * len(encoded), [np.inf] * len(encoded)
        while windows:
            length = len(windows[0][1])
            count = max(1, BATCH_TOKENS // length)
            batch, windows = windows[:count], windows[count:]
            ids, mask = np.ones((len(batch), length), np.int64), np.zeros((len(batch), length), np.int64)
            for at, (_, window) in enumerate(batch):
                ids[at, : len(window)], mask[at, : len(window)] = window.ids, 1
            logits = self.forward({"input_ids": ids, "attention_mask": mask})
            for (row, window), starts, ends in zip(batch, *logits, strict=True):
                first, last = window.sequence_ids.index(1), len(window) - 1
                ahead = np.pad(ends[first:last], (0, LONGEST - 1), constant_values=-np.inf)
                sums = starts[first:last, None] + np.lib.stride_tricks.sliding_window_view(ahead, LONGEST)
                start, more = divmod(int(sums.argmax()), LONGEST)
                span = window.token_to_chars(first + start)[0], window.token_to_chars(first + start + more)[1]
                best[row] = max(
                    best[row], (sums.max(), contexts[row][slice(*span)]), key=lambda item: item[0]
                )
                nulls[row] = min(nulls[row], starts[0] + ends[0])
        return [text if logit >= null else None for (logit, text), null in zip(best, nulls, strict=True)]


def load(peer, model):
    if peer == "bare":
        import torch  # noqa: F401

        return lambda questions, contexts: questions
    if peer == "spanmill":  # whichever one the import path holds
        from spanmill.reader import Reader

        reader = Reader(model, device="cpu", threads=1).load()
        return lambda questions, contexts: reader.answer(questions, contexts)["answer"].to_pylist()
    if peer == "pipeline":
        from transformers import pipeline

        ask = pipeline("question-answering", model, device=-1, handle_impossible_answer=True)
        return lambda questions, contexts: [
            ask(question=q, context=c)["answer"] for q, c in zip(questions, contexts, strict=True)
        ]
    return Sorted(peer, model)


def serve(peer, model):
    answer = load(peer, model)
    for line in sys.stdin:
        rows = pd.read_parquet(line.strip())
        started = time.perf_counter()
        answers = answer(list(rows.question), list(rows.context))
        print(json.dumps([time.perf_counter() - started, answers]), flush=True)


def job(peer, model, source, output):
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import pandas_udf

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": str(Path(__file__).absolute().parent)}
    spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()

    @pandas_udf("string")
    def answer(batches: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]:
        import peers

        if not peers.loaded:
            peers.loaded[peer] = peers.load(peer, model)
        for questions, contexts in batches:
            yield pd.Series(peers.loaded[peer](list(questions), list(contexts)), dtype=object)

    rows = spark.read.parquet(source)
    rows = rows if peer == "bare" else rows.repartition(spark.sparkContext.defaultParallelism)
    rows.withColumn("answer", answer("question", "context")).write.parquet(output)
    spark.stop()


def http(peer, model, port):
    import threading

    import uvicorn
    from fastapi import FastAPI

    answer, app, lock = load(peer, model), FastAPI(), threading.Lock()

    @app.post("/answer")
    def respond(body: dict[str, str]):
        with lock:  # its tokenizer cannot be shared by threads, and each call takes every core
            return {"answer": answer([body["question"]], [body["context"]])[0]}

    app.get("/health")(lambda: "ready")
    uvicorn.run(app, port=int(port), access_log=False)


if __name__ == "__main__":
    {"export": export, "serve": serve, "job": job, "http": http}[sys.argv[1]](*sys.argv[2:])
