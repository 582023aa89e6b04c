"""Readers whose backend a test has changed."""

from dataclasses import replace

import numpy as np

from spanmill.reader import Reader
from spanmill.reader.rows import Row
from spanmill.reader.text.windows import WindowPlan


def backend_of(reader):
    return reader.model.loaded.backend


def plan_of(reader, questions, contexts):
    tokens = reader.model.loaded.tokenise(list(zip(questions, contexts, strict=True)), reader.request)
    return WindowPlan.sliding(tokens, reader.request, np.arange(len(questions)))


def packed(reader, questions, contexts):
    """These pairs as one batch."""
    plan = plan_of(reader, questions, contexts)
    return plan.pack(plan.parts_of(plan.readable))


def watched(model, before, **settings):
    """A reader that calls `before(windows)` ahead of each forward pass of its usual backend."""
    usual = backend_of(Reader(model, **settings))

    def forward(windows):
        before(windows)
        return usual.forward(windows)

    return Reader(model, backend=replace(usual, forward=forward, forward_top_k=None), **settings)


def gaps_of(reader, questions, contexts):
    """How far no-answer is ahead in each row, which only stored results say."""
    rows = [Row(*pair, reader.request) for pair in zip(questions, contexts, strict=True)]
    return reader.model.read(rows)["gap"].to_pylist()
