"""Where each BERT-like family keeps its weights."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel


class EncoderConfig(BaseModel):
    """What our own encoder needs to know beside the weights."""

    family: str
    num_hidden_layers: int
    num_attention_heads: int
    hidden_size: int
    intermediate_size: int
    layer_norm_eps: float
    first_position: int


@dataclass(frozen=True)
class Family:
    root: str
    layer: str = "encoder.layer"
    q_proj: str = "attention.self.query"
    k_proj: str = "attention.self.key"
    v_proj: str = "attention.self.value"
    out_proj: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    up_proj: str = "intermediate.dense"
    down_proj: str = "output.dense"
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
        q_proj="attention.q_lin",
        k_proj="attention.k_lin",
        v_proj="attention.v_lin",
        out_proj="attention.out_lin",
        attention_norm="sa_layer_norm",
        up_proj="ffn.lin1",
        down_proj="ffn.lin2",
        output_norm="output_layer_norm",
    ),
}


def encoder_config(config: Any) -> EncoderConfig | None:
    """Ours for a transformers config, if our encoder computes what that model does."""
    family = FAMILIES.get(config.model_type)
    if (
        family is None
        or (getattr(config, "hidden_act", None) or config.activation) != "gelu"
        or (getattr(config, "position_embedding_type", None) or "absolute") != "absolute"
        or getattr(config, "is_decoder", False)
    ):
        return None
    return EncoderConfig(
        family=config.model_type,
        num_hidden_layers=config.num_hidden_layers,
        num_attention_heads=config.num_attention_heads,
        hidden_size=config.hidden_size,
        intermediate_size=getattr(config, "intermediate_size", None) or config.hidden_dim,
        layer_norm_eps=getattr(config, "layer_norm_eps", 1e-12),
        first_position=config.pad_token_id + 1 if family.positions_follow_padding else 0,
    )
