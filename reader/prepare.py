"""Turn a checkpoint into a prepared model. This runs once per model, and is where transformers reads it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor

from spanmill.configs import RequestSettings, SpanmillError
from spanmill.configs.errors import first_line
from spanmill.reader.backends.padded import exported_forward, transformers_forward
from spanmill.reader.backends.torch_ops import RecordingOps
from spanmill.reader.batch import Windows, forward_within
from spanmill.reader.causes import describe
from spanmill.reader.model.calibration_text import CALIBRATION
from spanmill.reader.model.checkpoint import EXPORTED_FILES, Checkpoint
from spanmill.reader.model.encoder import Encoder
from spanmill.reader.model.families import encoder_config
from spanmill.reader.model.prepared import Manifest
from spanmill.reader.model.probes import PROBES
from spanmill.reader.model.self_check import Reference
from spanmill.reader.model.template import Template
from spanmill.reader.text.pairs import Pairs, TokenisedPairs
from spanmill.reader.text.tokens import Tokeniser
from spanmill.reader.text.windows import WindowPlan

_PROBE_WINDOW = 384


def prepare(checkpoint: Checkpoint, path: Path) -> None:
    try:
        with _quiet(), torch.no_grad():
            manifest, tensors = _contents(checkpoint)
    except SpanmillError:
        raise
    except Exception as error:  # a broken checkpoint can raise anything
        raise SpanmillError(
            f"cannot load {checkpoint.name!r} as an extractive question-answering model "
            f"({describe(error, verbose=False)}: {first_line(error)[:200]}): "
            "pass one that AutoModelForQuestionAnswering opens"
        ) from error
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    partial.touch()
    usual_mode = partial.stat().st_mode
    save_file(tensors, partial, {"manifest": manifest.model_dump_json()})
    partial.chmod(usual_mode)  # safetensors makes it private, so an image's other users could not read it
    partial.replace(path)


def _contents(checkpoint: Checkpoint) -> tuple[Manifest, dict[str, Tensor]]:
    folder = checkpoint.folder
    files, weights, config, ours = {}, {}, {}, None
    if checkpoint.exported:
        files = {path.name: path.read_bytes() for path in folder.glob(EXPORTED_FILES[checkpoint.exported])}
        operations = sum(map(len, files.values())) // 2
        described = json.loads(path.read_bytes()) if (path := folder / "config.json").exists() else {}
        limit = max(0, described.get("max_position_embeddings", 0)) or None
    else:
        module = _load_module(checkpoint)
        weights = module.state_dict()
        config = json.loads(module.config.to_json_string(use_diff=False))
        ours = encoder_config(module.config)
        operations = 2 * module.num_parameters(exclude_embeddings=True)
        limit = _position_limit(module)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) <= 2 * len(tokenizer.all_special_ids):
        raise SpanmillError(f"model {checkpoint.name!r} has no tokenizer: save one into the same folder")
    if checkpoint.exported and tokenizer.model_max_length < 1e6:
        limit = min(tokenizer.model_max_length, limit or tokenizer.model_max_length)
    files["tokenizer.json"] = _literal_tokenizer(tokenizer)
    manifest = Manifest(
        template=_template(tokenizer),
        encoder=ours,
        exported=checkpoint.exported,
        config=config,
        pad_id=tokenizer.pad_token_id or 0,
        max_window=limit,
        operations=operations,
    )
    tokeniser = Tokeniser(files["tokenizer.json"], threads=1)
    plain = (
        exported_forward(
            checkpoint.exported, folder, manifest.pad_id, torch.device("cpu"), torch.get_num_threads()
        )
        if checkpoint.exported
        else transformers_forward(module, manifest.pad_id)
    )

    def reference(pairs: Pairs) -> Reference:
        windows = _windows(pairs, manifest, tokeniser)
        # A window at a time, so that the reference owes nothing to padding.
        logits = forward_within(plain, windows, budget=1).values
        if not logits.isfinite().all():
            raise SpanmillError(f"model {checkpoint.name!r} gives non-finite logits: its weights are broken")
        return Reference(windows, logits)

    tensors = reference(PROBES).to_store()
    if manifest.encoder:
        recorder, calibration = RecordingOps(), reference(CALIBRATION)
        encoder = Encoder(manifest.encoder, weights, recorder)
        manifest.shortlist_depth = calibration.shortlist_depth(encoder)
        encoder(calibration.windows)
        tensors |= {f"moments/{name}": moments for name, moments in recorder.moments.items()}
    for name, content in files.items():
        tensors[f"file/{name}"] = torch.frombuffer(bytearray(content), dtype=torch.uint8)
    # Tied weights share memory, which safetensors refuses.
    tensors |= {f"weight/{name}": weight.contiguous().clone() for name, weight in weights.items()}
    return manifest, tensors


def _load_module(checkpoint: Checkpoint) -> Any:
    module, loading = transformers.AutoModelForQuestionAnswering.from_pretrained(
        checkpoint.folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    # transformers fills what is missing with random numbers, and would answer with those.
    missing = sorted(key for key in loading["missing_keys"] if "pooler" not in key)
    if missing:
        raise SpanmillError(
            f"model {checkpoint.name!r} has no trained answer head, or is incomplete (no {missing[-1]}): "
            "pass one fine-tuned for extractive question answering, such as deepset/tinyroberta-squad2"
        )
    return module.eval()


def _position_limit(module: Any) -> int | None:
    positions = getattr(module.config, "max_position_embeddings", -1)
    table = getattr(getattr(module.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)  # RoBERTa's kin count positions from after it
    return None if positions < 0 else int(positions - (0 if padding is None else padding + 1))


def _literal_tokenizer(tokenizer: Any) -> bytes:
    """The tokenizer's definition, changed so that nothing is cut and no text becomes a control token."""
    definition = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    controls = set(tokenizer.all_special_tokens)
    for token in definition["added_tokens"]:
        token["special"] |= token["content"] in controls
    if definition["model"]["type"] == "Unigram":
        # SentencePiece vocabularies list `</s>` as an ordinary piece. No text matches one with a space.
        for piece in definition["model"]["vocab"]:
            piece[0] += " control" * (piece[0] in controls)
        for token in definition["added_tokens"]:
            token["content"] += " control" * (token["content"] in controls)
    return json.dumps(definition).encode()


def _template(tokenizer: Any) -> Template:
    """Read the layout off an encoded pair, so that no family needs a rule of its own."""
    pair = tokenizer("a", "b", return_token_type_ids=True, padding=False, truncation=False)
    ids, types = pair["input_ids"], pair["token_type_ids"]
    text = [at for at, special in enumerate(pair.encodings[0].special_tokens_mask) if not special]
    first = text[: len(tokenizer("a", add_special_tokens=False)["input_ids"])]
    second = text[len(first) :]
    cuts = slice(first[0]), slice(first[-1] + 1, second[0]), slice(second[-1] + 1, None)
    no_answer = ids.index(tokenizer.cls_token_id) if tokenizer.cls_token_id in ids else 0
    context_first = tokenizer.padding_side == "left"  # as such models are fine-tuned
    question, context = (second, first) if context_first else (first, second)
    return Template(
        controls=(ids[cuts[0]], ids[cuts[1]], ids[cuts[2]]),
        control_types=(types[cuts[0]], types[cuts[1]], types[cuts[2]]),
        question_type=types[question[0]],
        context_type=types[context[0]],
        context_first=context_first,
        no_answer_index=no_answer - len(ids) if no_answer > second[-1] else no_answer,
    )


def _windows(pairs: Pairs, manifest: Manifest, tokeniser: Tokeniser) -> Windows:
    window = min(_PROBE_WINDOW, manifest.max_window or _PROBE_WINDOW)
    request = RequestSettings(window=window, overlap=0, max_question_tokens=window // 4, verbatim=True)
    tokens = TokenisedPairs(pairs, tokeniser, manifest.template, request)
    ends = np.minimum(tokens.room, tokens.context_tokens).tolist()
    plan = WindowPlan.chosen(tokens, request, [(pair, [[(0, end)]]) for pair, end in enumerate(ends)])
    return plan.pack(plan.parts_of(plan.readable)).windows


@contextmanager
def _quiet() -> Iterator[None]:
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
