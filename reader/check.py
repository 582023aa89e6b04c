"""Compare a path with the plain model's results on the built-in text."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from spanmill.reader import batch as fields
from spanmill.reader.batch import Model, Windows, forward_within
from spanmill.reader.bundle import Bundle
from spanmill.reader.encoder import Encoder

_CONTENDERS = 8  # starts, and ends, per window
_PLANNED_MISS = 0.003
_LEAST_SKIPPED = 0.3


@dataclass(frozen=True)
class Verdict:
    error: float  # mean size, in logits, of the error in the differences that rank spans
    worst: float  # the largest error in any one logit
    missed: float  # the mean probability that the plain model puts outside the path's shortlist


@dataclass(frozen=True)
class Reference:
    windows: Windows
    logits: Tensor

    @classmethod
    def of(cls, bundle: Bundle, count: int | None = None) -> Self:
        offsets = bundle.tensor("probe/offsets")[: count and count + 1].clone()
        tokens = int(offsets[-1])
        windows = Windows.on_host(bundle.tensor("probe/fields")[:, :tokens].clone(), offsets)
        return cls(windows, bundle.tensor("probe/logits")[:tokens].clone())

    def judge(self, model: Model, device: torch.device, budget: int) -> Verdict:
        logits = forward_within(model, budget, self.windows.to(device))
        errors = logits.values.cpu() - self.logits
        likely = torch.ones(len(errors), dtype=torch.bool) if logits.likely is None else logits.likely.cpu()

        index, _ = self.windows.grid()
        skipped = ~likely[index][..., None]
        top = self._expected().masked_fill(skipped, -torch.inf).topk(_CONTENDERS, dim=1)
        among_top = errors[index].gather(1, top.indices)
        relative = (among_top[:, 1:] - among_top[:, :1])[top.values[:, 1:].isfinite()]
        return Verdict(
            error=float(relative.abs().mean()),
            worst=float(errors[likely].abs().max()),
            missed=float(self._probabilities()[~likely].sum()),
        )

    def shortlist_depth(self, encoder: Encoder) -> float | None:
        """The least depth at which a shortlist holds nearly all the probability, unless it is then long."""
        promise, order = encoder.promise(encoder.before_last_layer(self.windows), self.windows).sort()
        skipped = int((self._probabilities()[order].cumsum(0) <= _PLANNED_MISS).sum())
        return -float(promise[skipped]) if skipped > _LEAST_SKIPPED * len(order) else None

    def _expected(self) -> Tensor:
        """[window, position, start or end], without the tokens that cannot be chosen."""
        index, real = self.windows.grid()
        matters = real & (self.windows.fields[fields.ROLE, index] != fields.OTHER)
        return self.logits[index].masked_fill(~matters[..., None], -torch.inf)

    def _probabilities(self) -> Tensor:
        """[token], adding up to one over all the windows."""
        index, real = self.windows.grid()
        return self._expected().softmax(1).mean(2)[real] / len(index)
