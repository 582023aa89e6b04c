"""Compare a backend with the plain model's results on the built-in text."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from spanmill.reader.batch import OTHER, Logits, Windows
from spanmill.reader.model.encoder import Encoder
from spanmill.reader.model.prepared import PreparedModel

_CONTENDERS = 8  # starts, and ends, per window
_PLANNED_MISS = 0.003
_LEAST_SKIPPED = 0.3


@dataclass(frozen=True)
class Deviation:
    mean: float  # in logits, of the differences that rank spans
    worst: float  # of any one logit
    missed: float  # the mean probability that the plain model puts outside the backend's shortlist


@dataclass(frozen=True)
class Reference:
    windows: Windows
    logits: Tensor  # [token, start or end]

    @classmethod
    def of(cls, prepared: PreparedModel, window_count: int | None = None) -> Self:
        stored = prepared.tensors("probe/")
        windows = Windows.on_host(list(stored["tokens"].clone()), stored["cumulative_seq_lengths"].clone())
        windows = windows.take(slice(0, window_count or len(windows.lengths)))
        return cls(windows, stored["logits"][: windows.token_count].clone())

    def to_store(self) -> dict[str, Tensor]:
        return {
            "probe/tokens": torch.stack(self.windows.per_token),
            "probe/cumulative_seq_lengths": self.windows.cumulative_seq_lengths,
            "probe/logits": self.logits,
        }

    def compare(self, logits: Logits) -> Deviation:
        errors = logits.values.cpu() - self.logits
        shortlisted = torch.ones(len(errors), dtype=torch.bool)
        if logits.shortlisted is not None:
            shortlisted = logits.shortlisted.cpu()

        index, _ = self.windows.grid()
        skipped = ~shortlisted[index][..., None]
        top = self._expected().masked_fill(skipped, -torch.inf).topk(_CONTENDERS, dim=1)
        among_top = errors[index].gather(1, top.indices)
        relative = (among_top[:, 1:] - among_top[:, :1])[top.values[:, 1:].isfinite()]
        return Deviation(
            mean=float(relative.abs().mean()),
            worst=float(errors[shortlisted].abs().max()),
            missed=float(self._probabilities()[~shortlisted].sum()),
        )

    def shortlist_depth(self, encoder: Encoder) -> float | None:
        """The least depth at which a shortlist holds nearly all the probability, unless it is then long."""
        early_logits, order = encoder.early_logits(
            encoder.before_last_layer(self.windows), self.windows
        ).sort()
        skipped = int((self._probabilities()[order].cumsum(0) <= _PLANNED_MISS).sum())
        return -float(early_logits[skipped]) if skipped > _LEAST_SKIPPED * len(order) else None

    def _expected(self) -> Tensor:
        """[window, position, start or end], without the tokens that cannot be chosen."""
        index, real = self.windows.grid()
        matters = real & (self.windows.roles[index] != OTHER)
        return self.logits[index].masked_fill(~matters[..., None], -torch.inf)

    def _probabilities(self) -> Tensor:
        """[token], adding up to one over all the windows."""
        index, real = self.windows.grid()
        return self._expected().softmax(1).mean(2)[real] / len(index)
