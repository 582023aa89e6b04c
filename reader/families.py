"""Where each BERT-like family keeps its weights."""

from dataclasses import dataclass, replace
from typing import Any

from spanmill.reader.bundle import Shape


@dataclass(frozen=True)
class Family:
    root: str
    layer: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    mix: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    positions_follow_padding: bool = False


_BERT = Family("bert")
_ROBERTA = Family("roberta", positions_follow_padding=True)

FAMILIES = {
    "bert": _BERT,
    "electra": replace(_BERT, root="electra"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
    "distilbert": Family(
        "distilbert",
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        mix="attention.out_lin",
        attention_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        output_norm="output_layer_norm",
    ),
}


def describe(config: Any) -> Shape | None:
    """The shape of a transformers config, if our encoder computes what that model does."""
    family = FAMILIES.get(config.model_type)
    if (
        family is None
        or (getattr(config, "hidden_act", None) or config.activation) != "gelu"
        or (getattr(config, "position_embedding_type", None) or "absolute") != "absolute"
        or getattr(config, "is_decoder", False)
    ):
        return None
    return Shape(
        family=config.model_type,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        width=config.hidden_size,
        inner=getattr(config, "intermediate_size", None) or config.hidden_dim,
        eps=getattr(config, "layer_norm_eps", 1e-12),
        first_position=config.pad_token_id + 1 if family.positions_follow_padding else 0,
    )
