"""Decoding against brute force, on seeded random text and crafted logits."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from random_text import random_plan

from spanmill.reader.batch import ANSWER_EDGE, NO_ANSWER_TOKEN, Logits
from spanmill.reader.decoding.decoder import decode
from spanmill.reader.decoding.spans import Spans
from spanmill.reader.text import windows


def brute_force(batch, values, part, settings):
    """Every span of every window, best first; the lowest no-answer logit; and the log of the normaliser."""
    per_token = batch.windows.roles, batch.char_starts, batch.char_ends, batch.part_ids, batch.context_ids
    role, first, last, owner, slot = (tensor.tolist() for tensor in per_token)
    spans, nulls, by_slot = [], [], {}
    for low, high in pairwise(batch.windows.cumulative_seq_lengths.tolist()):
        if owner[low] != part:
            continue
        nulls += [values[at] for at in range(low, high) if role[at] == NO_ANSWER_TOKEN]
        edges = [at for at in range(low, high) if role[at] == ANSWER_EDGE]
        for start in edges:
            by_slot[slot[start]] = np.maximum(by_slot.get(slot[start], -np.inf), values[start])
            ends = [end for end in edges if 0 <= end - start < settings.max_answer_tokens]
            spans += [(values[start, 0] + values[end, 1], first[start], last[end]) for end in ends]
    null = min(nulls, key=sum)
    return sorted(spans, reverse=True), null.sum(), np.logaddexp.reduce([null, *by_slot.values()]).sum()


@pytest.mark.parametrize("name", ["bert", "roberta", "xlnet"])
def test_decoder_matches_brute_force(family, name, monkeypatch):
    monkeypatch.setattr(windows, "PART_WINDOWS", 10_000)
    for seed in range(25):
        plan, settings, _ = random_plan(family(name), seed)
        batch = plan.pack(plan.parts_of(plan.readable))
        values = 3 * torch.randn(
            (batch.windows.token_count, 2), generator=torch.Generator().manual_seed(seed)
        )
        found = Spans(decode(Logits(values), batch, settings.top_k, settings.max_answer_tokens, True).numpy())
        for part in range(batch.part_count):
            spans, null, normaliser = brute_force(batch, values.numpy(), part, settings)
            assert found.no_answer_logits[part] == pytest.approx(null, abs=1e-5)
            for rank, candidate in enumerate(found.candidates[part]):
                if not spans:
                    assert found.logits[part, rank] == -np.inf
                    continue
                logit, start, end = spans[0]
                rival = next((span[0] for span in spans if span[1:] != (start, end)), -np.inf)
                assert candidate.tolist() == pytest.approx([start, end, logit, rival], abs=1e-5)
                assert found.scores()[part, rank] == pytest.approx(np.exp((logit - normaliser) / 2), rel=1e-4)
                spans = [span for span in spans if span[2] <= start or span[1] >= end]


def test_a_row_read_in_parts_gives_what_it_gives_whole(tiny, monkeypatch):
    for seed in range(20):
        results = []
        for size in (10_000, 2):
            monkeypatch.setattr(windows, "PART_WINDOWS", size)
            plan, settings, _ = random_plan(tiny, seed, top_k=1)
            batch = plan.pack(plan.parts_of(plan.readable))
            table = torch.randn((5, 5000, 2), generator=torch.Generator().manual_seed(seed))
            values = table[torch.tensor(plan.part_rows)[batch.part_ids], batch.char_starts]
            decoded = decode(Logits(values), batch, 1, settings.max_answer_tokens, True)
            results.append(Spans(decoded.numpy()).by_row(plan.part_rows, 5))
        whole, parts = results
        assert parts.logits == pytest.approx(whole.logits, abs=1e-5)
        assert parts.rival_logits == pytest.approx(whole.rival_logits, abs=1e-5)
        assert parts.no_answer_scores() == pytest.approx(whole.no_answer_scores(), rel=1e-4)
        assert parts.scores() == pytest.approx(whole.scores(), rel=1e-4)
        clear = whole.logits > whole.rival_logits
        assert (parts.bounds[clear] == whole.bounds[clear]).all()
