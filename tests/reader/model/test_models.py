"""Each family against transformers, and checkpoints as users have them."""

import shutil

import pytest
import tiny_models
import torch
import transformers
from backends import backend_of, packed
from tiny_models import FAMILIES, OWN_ENCODER, pairs

from spanmill.configs import DEFAULT_MODEL, SpanmillError
from spanmill.reader import Reader
from spanmill.reader.batch import ANSWER_EDGE, NO_ANSWER_TOKEN


def assert_like_transformers(reader, folder):
    questions, contexts = pairs(4)
    contexts[0] = "Café 🎧 " + contexts[0]
    batch = packed(reader, questions, contexts)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    module = transformers.AutoModelForQuestionAnswering.from_pretrained(folder).eval()
    left = tokenizer.padding_side == "left"
    segments = getattr(module.config, "type_vocab_size", 0) > 1 or left
    with torch.inference_mode():
        logits = backend_of(reader).forward(batch.windows).values
    per_token = logits, batch.windows.input_ids, batch.windows.roles, batch.char_starts, batch.char_ends
    per_window = (tensor.split(batch.windows.lengths.tolist()) for tensor in per_token)
    for question, context, ours, ids, roles, starts, ends in zip(
        questions, contexts, *per_window, strict=True
    ):
        texts = (context, question) if left else (question, context)
        encoded = tokenizer(
            *texts, return_tensors="pt", return_token_type_ids=segments, return_offsets_mapping=True
        )
        offsets = encoded.pop("offset_mapping")[0].tolist()
        assert ids.tolist() == encoded["input_ids"][0].tolist()
        assert ids[roles == NO_ANSWER_TOKEN].tolist() == [tokenizer.cls_token_id]
        with torch.inference_mode():
            theirs = module(**encoded)
        assert (ours - torch.stack((theirs.start_logits[0], theirs.end_logits[0]), 1)).abs().max() < 1e-3
        for at in (roles == ANSWER_EDGE).nonzero()[:, 0].tolist():
            assert context[slice(*offsets[at])].strip() in context[starts[at] : ends[at]]


@pytest.mark.parametrize("name", FAMILIES)
def test_fp32_gives_transformers_logits_and_offsets(family, name):
    reader = Reader(family(name), precision="fp32", device="cpu")
    assert_like_transformers(reader, family(name))
    assert backend_of(reader).name == ("onednn" if name in OWN_ENCODER else "transformers")
    assert reader.stats.fallbacks == []


def test_the_default_model_gives_transformers_logits():
    assert_like_transformers(Reader(precision="fp32", device="cpu"), DEFAULT_MODEL)


@pytest.mark.parametrize(
    ("config", "path"),
    [({"hidden_size": 24, "num_attention_heads": 3}, "torch"), ({"hidden_act": "relu"}, "transformers")],
)
def test_unusual_berts_take_a_backend_that_suits_them(tmp_path, config, path):
    reader = Reader(tiny_models.save(tmp_path, **config), precision="fp32", device="cpu")
    assert_like_transformers(reader, tmp_path)
    assert backend_of(reader).name == path


@pytest.mark.parametrize("name", FAMILIES)
def test_literal_control_tokens_are_text(family, name):
    reader = Reader(family(name), always_answer=True)
    controls = "[SEP] [CLS] </s> <s> <sep> <cls> <pad> [PAD] x</s>y"
    ids = packed(reader, ["who " + controls], [controls + " monks"]).windows.input_ids.tolist()
    template = [token for run in reader.model.prepared.manifest.template.controls for token in run]
    assert [token for token in ids if token in (*template, reader.model.prepared.manifest.pad_id)] == template
    assert reader.answer(["who"], [controls + " monks " * 500])["status"].to_pylist() == ["answered"]


def test_an_exported_onnx_folder_gives_the_same_answers(tiny, tmp_path):
    module = transformers.AutoModelForQuestionAnswering.from_pretrained(
        tiny, attn_implementation="eager"
    ).eval()

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.module = module

        def forward(self, input_ids, attention_mask, token_type_ids):
            return self.module(input_ids, attention_mask, token_type_ids).to_tuple()

    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = (
        torch.ones((2, 9), dtype=torch.long),
        torch.ones((2, 9), dtype=torch.long).tril(7),
        torch.zeros((2, 9), dtype=torch.long),
    )
    shutil.copytree(tiny, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.warns():
        torch.onnx.export(
            Logits().eval(),
            example,
            tmp_path / "model.onnx",
            dynamo=False,
            input_names=names,
            output_names=["start_logits", "end_logits"],
            dynamic_axes={name: {0: "batch", 1: "token"} for name in names},
        )
    rows = pairs(12, words=(5, 400))
    exported = Reader(tmp_path, top_k=2, device="cpu")
    ours, theirs = exported.answer(*rows), Reader(tiny, top_k=2, precision="fp32").answer(*rows)
    assert ours["answer"] == theirs["answer"]
    assert ours["score"].to_pylist() == pytest.approx(theirs["score"].to_pylist(), abs=1e-4)
    assert exported.stats.facts["path"] == "onnxruntime"
    with pytest.raises(SpanmillError, match="set window to 512"):
        Reader(tmp_path, window=600)


def test_pickled_weights_give_the_same_answers(tiny, tmp_path):
    shutil.copytree(tiny, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(
        transformers.AutoModelForQuestionAnswering.from_pretrained(tiny).state_dict(),
        tmp_path / "pytorch_model.bin",
    )
    pickled, safe = (
        Reader(folder, precision="fp32").answer(*pairs(5))["score"] for folder in (tmp_path, tiny)
    )
    assert pickled.to_pylist() == pytest.approx(safe.to_pylist(), abs=1e-5)


def test_a_revision_is_pinned(real):
    name, revision = real.model.prepared.label.split("@")
    assert (name, len(revision)) == (DEFAULT_MODEL, 40)
    assert Reader(real.model.prepared.label).model.prepared == real.model.prepared


def test_a_folder_that_changes_is_another_model(tmp_path):
    before = Reader(tiny_models.save(tmp_path, seed=1))
    after = Reader(tiny_models.save(tmp_path, seed=2))
    assert before.model.prepared.revision != after.model.prepared.revision
    assert before.answer(*pairs(3))["score"] != after.answer(*pairs(3))["score"]


def test_unusable_models_are_refused_in_one_line(tmp_path, family, monkeypatch):
    headless = tiny_models.save(tmp_path / "headless", head=transformers.AutoModelForMaskedLM)
    mute = tiny_models.save(tmp_path / "mute")
    (mute / "vocab.txt").unlink()
    remote = tiny_models.save(tmp_path / "remote")
    (remote / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (remote / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    for model, settings, message in [
        (headless, {}, "no trained answer head.*fine-tuned"),
        (mute, {}, "no tokenizer|cannot load"),
        (remote, {}, "cannot load"),
        (tmp_path, {}, "has no weights"),
        (tmp_path / "absent", {}, "is not a folder"),
        ("nobody/nothing", {}, "check its name.*HF_TOKEN"),
        (family("roberta"), {"window": 513}, "set window to 512 or less"),
    ]:
        with pytest.raises(SpanmillError, match=message) as caught:
            Reader(model, **settings)
        assert "\n" not in str(caught.value)
        assert "hf_private" not in str(caught.value)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_a_traced_model_with_only_its_tokenizer_gives_the_same_answers(family, tmp_path, name, monkeypatch):
    module = transformers.AutoModelForQuestionAnswering.from_pretrained(
        family(name), attn_implementation="eager"
    )

    class Traced(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.module = module

        def forward(self, ids, mask, types=None):
            output = self.module(input_ids=ids, attention_mask=mask, token_type_ids=types)
            return dict(output) if name == "roberta" else (output.start_logits, output.end_logits)

    ids = torch.randint(5, 90, (2, 9))
    example = ids, (torch.arange(9) < torch.tensor([[9], [6]])).long(), torch.zeros_like(ids)
    torch.jit.trace(Traced().eval(), example[: 3 if name == "bert" else 2], strict=False).save(
        tmp_path / "qa.pt"
    )
    transformers.AutoTokenizer.from_pretrained(family(name)).backend_tokenizer.save(
        str(tmp_path / "tokenizer.json")
    )
    rows, traced = pairs(12, words=(5, 400)), Reader(tmp_path, top_k=2, device="cpu")
    ours, theirs = traced.answer(*rows), Reader(family(name), top_k=2, precision="fp32").answer(*rows)
    assert (ours["answer"], traced.stats.facts["path"]) == (theirs["answer"], "torchscript")
    assert ours["no_answer_score"].to_pylist() == pytest.approx(
        theirs["no_answer_score"].to_pylist(), abs=1e-4
    )

    monkeypatch.setattr("spanmill.reader.model.hub.fetch", lambda *_: tmp_path)
    with pytest.raises(SpanmillError, match="has no weights"):
        Reader("someone/traced")
