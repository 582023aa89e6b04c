"""The host side alone on one core: tokenise, window, batch, decode and build the table, given logits.

python benchmarks/host.py DATA.parquet
"""

import os
import sys

import pandas as pd
import torch
from harness import report, timed

from spanmill.reader import Reader
from spanmill.reader.backends.backend import Backend
from spanmill.reader.backends.budget import TokenBudget
from spanmill.reader.batch import Logits

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
rows, supplied = pd.read_parquet(sys.argv[1]), torch.randn(1 << 16, 2)
for budget in (None, 32_768):  # a CPU's batches, and a GPU's
    backend = Backend(
        "supplied", lambda windows: Logits(supplied[: windows.token_count]), budget=TokenBudget(budget)
    )
    reader = Reader(backend=backend, threads=1)
    rounds = [
        [timed(reader.answer, rows.question, rows.context, verbatim=v) for v in (False, True)]
        for _ in range(3)
    ]
    seconds, verbatim = map(min, zip(*rounds, strict=True))
    report(
        batch_tokens=backend.budget.tokens,
        rows_per_s=len(rows) / seconds,
        cleaning_share=1 - verbatim / seconds,
        tokenise_share=reader.stats.seconds["tokenise"] / sum(map(sum, rounds)),
    )
