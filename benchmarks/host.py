"""The host side alone on one core: tokenise, window, batch, decode and build the table, given logits.

python benchmarks/host.py DATA.parquet
"""

import os
import sys

import pandas as pd
import torch
from harness import report, timed

from spanmill.reader import Reader
from spanmill.reader.batch import Logits

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
rows, supplied = pd.read_parquet(sys.argv[1]), torch.randn(1 << 16, 2)
for budget in (None, 32_768):  # a CPU's batches, and a GPU's
    reader = Reader(device="cpu", precision="fp32", threads=1, batch_tokens=budget)
    object.__setattr__(
        reader.worker.engine.fast, "model", lambda windows: Logits(supplied[: windows.fields.shape[1]])
    )
    seconds = min(timed(reader.answer, rows.question, rows.context) for _ in range(3))
    report(
        batch_tokens=reader.worker.engine.budget,
        rows_per_s=len(rows) / seconds,
        tokenise_share=reader.stats.seconds["tokenise"] / 3 / seconds,
    )
