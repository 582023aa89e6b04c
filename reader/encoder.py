"""The BERT family's forward pass over windows laid end to end: one for every device and precision."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from spanmill.reader import batch as fields
from spanmill.reader.batch import Logits, Windows
from spanmill.reader.bundle import Shape
from spanmill.reader.families import FAMILIES

_SKIPPED = -1e4  # the logit of a token that the last layer leaves out
_FEWEST = 6  # tokens on a window's shortlist


class Shortlist(NamedTuple):
    """Which tokens are likely to begin or end an answer, judged before the last layer."""

    depth: float  # how far below its window's best a token's early logit may be
    skip_rest: bool  # or compute them all the same


class Norm(NamedTuple):
    gain: Tensor
    shift: Tensor
    eps: float


class Ops(Protocol):
    """The arithmetic. Linear layers and their products are whatever suits the implementation."""

    device: torch.device
    dtype: torch.dtype

    def linear(self, name: str, weight: Tensor, bias: Tensor) -> Any: ...
    def project(self, linear: Any, x: Tensor) -> Any: ...
    def feed_forward(self, up: Any, down: Any, x: Tensor) -> Any: ...
    def attend(
        self, queries: Any, offsets: Tensor, memory: Any, windows: Windows, shape: Shape
    ) -> Tensor: ...
    def add_norm(self, product: Any, residual: Tensor, norm: Norm) -> Tensor: ...


@dataclass(frozen=True)
class _Layer:
    query: Any  # apart only in the last layer, where not every token asks
    memory: Any  # queries otherwise, then keys and values
    mix: Any
    attention_norm: Norm
    up: Any
    down: Any
    output_norm: Norm


class Encoder:
    def __init__(self, shape: Shape, weights: Mapping[str, Tensor], ops: Ops) -> None:
        self.shortlist: Shortlist | None = None
        self._shape, self._ops = shape, ops
        family = FAMILIES[shape.family]

        def placed(name: str, dtype: torch.dtype = ops.dtype) -> Tensor:
            return weights[name].to(ops.device, dtype)

        def optional(name: str) -> Tensor | None:
            return placed(name) if name in weights else None

        def norm(name: str) -> Norm:
            return Norm(placed(f"{name}.weight").clone(), placed(f"{name}.bias").clone(), shape.eps)

        def linear(*names: str) -> Any:
            weight, bias = ([weights[f"{name}.{kind}"] for name in names] for kind in ("weight", "bias"))
            return ops.linear(names[0], torch.cat(weight) if len(names) > 1 else weight[0], torch.cat(bias))

        embeddings = f"{family.root}.embeddings"
        self._words = placed(f"{embeddings}.word_embeddings.weight")
        self._positions = placed(f"{embeddings}.position_embeddings.weight")[shape.first_position :]
        self._segments = optional(f"{embeddings}.token_type_embeddings.weight")
        self._norm = norm(f"{embeddings}.LayerNorm")
        self._widen = optional(f"{embeddings}_project.weight"), optional(f"{embeddings}_project.bias")
        self._layers = []
        for index in range(shape.layers):
            at, last = f"{family.root}.{family.layer}.{index}", index == shape.layers - 1
            query, key, value = (f"{at}.{name}" for name in (family.query, family.key, family.value))
            layer = _Layer(
                query=linear(query) if last else None,
                memory=linear(key, value) if last else linear(query, key, value),
                mix=linear(f"{at}.{family.mix}"),
                attention_norm=norm(f"{at}.{family.attention_norm}"),
                up=linear(f"{at}.{family.up}"),
                down=linear(f"{at}.{family.down}"),
                output_norm=norm(f"{at}.{family.output_norm}"),
            )
            self._layers.append(layer)
        self._head = placed("qa_outputs.weight", torch.float32), placed("qa_outputs.bias", torch.float32)

    def __call__(self, windows: Windows) -> Logits:
        x = self.before_last_layer(windows)
        likely = None if self.shortlist is None else self.promise(x, windows) >= -self.shortlist.depth
        if likely is None or not (self.shortlist and self.shortlist.skip_rest):
            return Logits(self._logits(self._layer(self._layers[-1], x, windows.offsets, x, windows)), likely)
        # Keys and values still come from every token, so the logits that are computed do not change.
        offsets = functional.pad(likely.cumsum(0), (1, 0))[windows.offsets].int()
        values = x.new_full((len(x), 2), _SKIPPED, dtype=torch.float32)
        values[likely] = self._logits(self._layer(self._layers[-1], x[likely], offsets, x, windows))
        return Logits(values, likely)

    def before_last_layer(self, windows: Windows) -> Tensor:
        x = self._embed(windows)  # [token, channel]
        for layer in self._layers[:-1]:
            x = self._layer(layer, x, windows.offsets, x, windows)
        return x

    def promise(self, x: Tensor, windows: Windows) -> Tensor:
        """[token]: the answer head's logit one layer early, less the best in the window."""
        index, real = windows.grid()
        role = windows.fields[fields.ROLE, index] * real
        early = self._logits(x)[index].masked_fill_((role != fields.EDGE)[..., None], -1e30)
        promise = (early - early.amax(1, keepdim=True)).amax(2).nan_to_num_(0)
        promise.scatter_(1, promise.topk(min(_FEWEST, index.shape[1]), dim=1).indices, 0)
        return promise.masked_fill_(role == fields.NULL, 0).masked_fill_(role == fields.OTHER, -torch.inf)[
            real
        ]

    def _embed(self, windows: Windows) -> Tensor:
        x = self._words.index_select(0, windows.fields[fields.ID])
        if self._segments is not None:
            several = len(self._segments) > 1
            x += self._segments.index_select(0, windows.fields[fields.SEGMENT]) if several else self._segments
        x += self._positions.index_select(0, windows.fields[fields.POSITION])
        x = functional.layer_norm(x, x.shape[1:], *self._norm)
        weight, bias = self._widen  # ELECTRA's embeddings may be narrower than its layers
        return x if weight is None else functional.linear(x, weight, bias)

    def _layer(
        self, layer: _Layer, x: Tensor, offsets: Tensor, everything: Tensor, windows: Windows
    ) -> Tensor:
        ops = self._ops
        memory = ops.project(layer.memory, everything)
        queries = memory if layer.query is None else ops.project(layer.query, x)
        mixed = ops.attend(queries, offsets, memory, windows, self._shape)
        x = ops.add_norm(ops.project(layer.mix, mixed), x, layer.attention_norm)
        return ops.add_norm(ops.feed_forward(layer.up, layer.down, x), x, layer.output_norm)

    def _logits(self, x: Tensor) -> Tensor:
        weight, bias = self._head
        if x.is_cuda:
            return functional.linear(x.float(), weight, bias)
        # BLAS picks its order of summation by the size of the batch; these sums keep theirs.
        return torch.stack([torch.linalg.vecdot(x.float(), side) for side in weight], dim=1) + bias
