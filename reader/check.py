"""Compare a path with the plain model's results on the built-in text."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from spanmill.reader import batch as fields
from spanmill.reader.batch import Model, Windows, forward_within
from spanmill.reader.bundle import Bundle

_CONTENDERS = 4  # starts, and ends, per window


@dataclass(frozen=True)
class Verdict:
    error: float  # root mean square, in logits, of the differences that rank spans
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

        index, real = self.windows.grid()
        matters = real & (self.windows.fields[fields.ROLE, index] != fields.OTHER)
        expected = self.logits[index].masked_fill(~matters[..., None], -torch.inf)  # [window, position, 2]
        skipped = ~likely[index][..., None]
        top = expected.masked_fill(skipped, -torch.inf).topk(_CONTENDERS, dim=1)
        among_top = errors[index].gather(1, top.indices)
        relative = (among_top[:, 1:] - among_top[:, :1])[top.values[:, 1:].isfinite()]
        return Verdict(
            error=float(relative.square().mean().sqrt()),
            worst=float(errors[likely].abs().max()),
            missed=float((expected.softmax(1) * skipped).sum(1).mean()),
        )
