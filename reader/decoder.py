"""From logits to each part's best spans, on whichever device holds the logits.

Nothing here reads a value back, so a GPU is never waited for.
"""

import torch
from torch import Tensor

from spanmill.reader import batch as fields
from spanmill.reader.batch import Batch, Logits

_NONE = -torch.inf


def decode(logits: Logits, batch: Batch, top_k: int, longest: int, rivals: bool) -> Tensor:
    """A float64 row per part, laid out as `Spans` reads it."""
    role, first, last = batch.tokens[fields.ROLE : fields.PART]
    parts = _Parts(batch)
    values = logits.values.T.contiguous()  # [start or end, token]

    null_sums = torch.where(role == fields.NULL, -values.sum(0), _NONE)
    _, null_at = parts.argmax(null_sums)
    broken = parts.max(torch.where(values.sum(0).isfinite(), 0.0, 1.0)) > 0
    answers = values.masked_fill(role != fields.EDGE, _NONE)
    totals = _log_totals(answers, values[:, null_at], logits.likely, batch.tokens[fields.SLOT], parts)
    columns = list(totals.masked_fill(broken, torch.nan))

    blocked = first < 0
    steps = torch.arange(longest, device=values.device)
    for rank in range(top_k):
        runs = blocked.cumsum(0)  # a span stays within one run of free context tokens
        sums = answers[0] + _best_ahead(answers[1], runs, longest)
        best, start = parts.argmax(sums)
        ends = (start[:, None] + steps).clamp_(max=len(runs) - 1)  # [part, length]
        length = torch.where(runs[ends] == runs[start, None], answers[1, ends], _NONE).argmax(1)
        low, high = first[start], last[start + length]
        lows, highs = low[parts.of_token], high[parts.of_token]
        rival = torch.full_like(best, _NONE)
        if rivals:  # the best span that reads differently
            other_ends = _best_ahead(answers[1].masked_fill(last == highs, _NONE), runs, longest)
            rival = parts.max(torch.where(first == lows, answers[0] + other_ends, sums))
        columns += [low, high, best, rival]
        if rank + 1 < top_k:
            blocked = blocked | ((last > lows) & (first < highs))
            answers = answers.masked_fill(blocked, _NONE)
    return torch.stack([column.double() for column in columns], dim=1)


class _Parts:
    """Reductions over the tokens of each part."""

    def __init__(self, batch: Batch) -> None:
        self.of_token, self.count = batch.tokens[fields.PART].long(), batch.parts
        self._index = torch.arange(len(self.of_token), device=self.of_token.device)

    def max(self, values: Tensor) -> Tensor:
        return values.new_full((self.count,), _NONE).scatter_reduce_(0, self.of_token, values, "amax")

    def argmax(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The largest value, and the first token that has it."""
        best, end = self.max(values), len(values) - 1
        holders = torch.where(values == best[self.of_token], self._index, end)
        return best, holders.new_full((self.count,), end).scatter_reduce_(0, self.of_token, holders, "amin")


def _best_ahead(values: Tensor, runs: Tensor, reach: int) -> Tensor:
    """For each token, the largest of the `reach` values from it onwards in its run, by doubling."""
    values, covered = values.clone(), 1
    while covered < reach:
        step = min(covered, reach - covered)
        values[:-step].clamp_(min=values[step:].masked_fill(runs[step:] != runs[:-step], _NONE))
        covered += step
    return values


def _log_totals(
    answers: Tensor, nulls: Tensor, likely: Tensor | None, slots: Tensor, parts: _Parts
) -> Tensor:
    """[4, part]: the no-answer start and end logits, then log-sum-exp of the context's start and end logits.

    A token that overlapping windows share counts once, with its highest logit.
    """
    skipped = slots < 0 if likely is None else (slots < 0) | ~likely
    answers, slots = answers.masked_fill(skipped, _NONE), slots.clamp(min=0).long()
    merged = torch.full_like(answers, _NONE).scatter_reduce_(1, slots.expand(2, -1), answers, "amax")
    owners = torch.zeros_like(slots).scatter_reduce_(0, slots, parts.of_token * ~skipped, "amax")
    peaks = torch.stack([parts.max(side) for side in answers]).clamp_(min=-1e30)
    # Clamped because exp() of a very negative number takes a slow path.
    weights = (merged - peaks[:, owners]).clamp_(min=-80).exp_()
    sums = torch.zeros_like(peaks).scatter_add_(1, owners.expand(2, -1), weights)
    return torch.cat((nulls, peaks + sums.log_()))
