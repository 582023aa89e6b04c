"""An LLM's second opinion, from a scripted server."""

import json

import pytest
from processes import free_port, listening, started, wait_for
from scripted_llm import last_word, scripted_llm
from tables import ROOT
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader
from spanmill.reader.finishing.llm.client import is_openai

TEXT = "The organ was restored by Petra\n  Lindqvist for O’Neil & Sons on 2 May 1974. It may not be moved."
FILLER = "The clerk filed the usual quarterly returns and reported nothing new. "


def asking(real, llm, **settings):
    return Reader(real.model, **llm.settings | {"llm_below": 1} | settings)


@pytest.mark.parametrize(
    ("reply", "kind", "answer", "value"),
    [
        ("petra lindqvist.", "passage", TEXT[:-21], " ".join(TEXT[:-21].split())),
        ('<think>"organ"?</think>\nAnswer: **O\'Neil & Sons**', "text", "O’Neil & Sons", None),
        ('It says that "Petra Lindqvist" did.', "text", "Petra\n  Lindqvist", None),
        ('{"organ": "O’Neil"}', "text", "O’Neil", None),
        ("May 1974", "date", "2 May 1974", "1974-05-02"),
        ('Is it "Petra Lindqvist"? I think so.</think>O’Neil', "text", "O’Neil", None),
        ('[THINK]"Petra"[/THINK] "the organ" went to "O’Neil"', "text", "O’Neil", None),
        ('**No**, since "It may not be moved."', "yes_no", "It may not be moved", "false"),
        ("NO: It may not be moved.", "yes_no", "It may not be moved", "false"),
    ],
)
def test_the_quote_becomes_the_span(real, llm, reply, kind, answer, value):
    llm.reply = lambda prompt: reply
    [row] = asking(real, llm).answer("Who restored the organ?", TEXT, type=kind).to_pylist()
    assert (row["status"], row["answer"], row.get("value"), row["model"]) == (
        "answered",
        answer,
        value,
        "scripted",
    )
    assert TEXT[row["start"] : row["end"]] == answer
    assert ((row["score"] > 0.5), row["source"], row["sure"]) == ("Petra" in answer, "llm", None)


def test_a_list_is_the_lines_that_quote_the_text(real, llm):
    llm.reply = lambda prompt: "1. O’Neil & Sons\n2. Bach\n- organ"
    [row] = asking(real, llm).answer("Who restored the organ?", TEXT, type="list").to_pylist()
    assert (row["answer"], row["value"], row["source"]) == (
        "O’Neil & Sons",
        '["organ", "O’Neil & Sons"]',
        "llm",
    )


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "Johann Bach",
            "rest",
            "",
            "...",
            None,
            "NONE",
            '<think>It is "O’Neil"',
            '"O’Neil" first</think>Bach',
        ),
        *(
            'No mention of "the organ" or its age.',
            'No, it doesn\'t say who "O’Neil" is.',
            '"O’Neil" and "Petra"',
        ),
    ],
)
def test_a_reply_that_quotes_nothing_leaves_our_own_result(real, llm, reply):
    llm.reply, question = lambda prompt: reply, "Who restored the organ?"
    reader, [own] = asking(real, llm), real.answer(question, TEXT).to_pylist()
    [row] = reader.answer(question, TEXT).to_pylist()
    assert ("found no answer" if reply == "NONE" else "quoted nothing") in row["note"]
    assert row | {"note": None, "latency_ms": own["latency_ms"]} == own
    assert reader.answer("Is it old?", TEXT, type="yes_no")["status"].to_pylist() == ["no_answer"]


def test_only_unsure_rows_are_sent_with_their_best_passages_and_the_key(real, llm, monkeypatch):
    monkeypatch.setenv("SPANMILL_LLM_KEY", "sesame")
    llm.reply = lambda prompt: "Petra Lindqvist"
    questions = ["Who restored the organ?", "How high is Everest?", "Who owns the organ?", "Who?"]
    own = real.answer(questions, [TEXT] * 3 + [None]).to_pylist()
    confidence = [row["score"] or row["no_answer_score"] for row in own[:3]]
    asking(real, llm, llm_below=min(confidence) + 1e-6).answer(questions, [TEXT] * 3 + [None])
    [(headers, prompt)] = llm.requests
    assert prompt.endswith(questions[confidence.index(min(confidence))])
    assert (headers["Authorization"], headers["X-Stainless-OS"]) == ("Bearer sesame", None)

    long = FILLER * 300 + TEXT + " " + FILLER * 300
    [row] = asking(real, llm).answer(questions[0], long).to_pylist()
    assert (row["start"], row["model"]) == (long.index("Petra"), "scripted")
    assert len(llm.requests[-1][1]) < 4500


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [
        (500, "InternalServerError (500)", 3),
        (401, "AuthenticationError (401)", 1),
        (307, "(307)", 1),
        (b"[]", "not a chat completion", 1),
    ],
)
def test_a_failing_server_leaves_our_own_answer_and_no_redirect_is_followed(
    real, llm, reply, cause, attempts
):
    llm.reply = lambda prompt: reply
    reader, failed = asking(real, llm), real.stats.counts["llm_failed"]
    [row] = reader.answer("Who restored the organ?", TEXT).to_pylist()
    assert (row["answer"], row["source"], len(llm.requests)) == ("Petra\n  Lindqvist", "model", attempts)
    assert (row["note"].endswith(cause), real.stats.counts["llm_failed"]) == (True, failed + 1)
    assert reader.answer("Is it old?", TEXT, type="yes_no")["status"].to_pylist() == ["failed"]


def test_a_reasoning_model_is_asked_in_its_own_terms_and_a_reply_that_is_cut_off_fails(real, llm):
    llm.reply, reader = lambda prompt: "O’Neil", asking(real, llm)
    reader.answer("Who?", TEXT)
    llm.refused_keys = {"temperature", "max_tokens"}
    for _ in range(2):
        assert reader.answer("Who?", TEXT)["answer"].to_pylist() == ["O’Neil"]
    assert [body.get("temperature") for body in llm.bodies] == [0, 0, None, None]
    llm.finish_reason = "length"
    [row] = reader.answer("Who restored the organ?", TEXT).to_pylist()
    assert (row["source"], "cut off" in row["note"]) == ("model", True)


def test_a_local_server_gets_neither_openais_key_nor_a_proxy(real, llm, monkeypatch):
    llm.reply = lambda prompt: "O’Neil"
    with scripted_llm() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.settings["llm_url"].removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, "sesame")
        assert asking(real, llm).answer("Who?", TEXT)["source"].to_pylist() == ["llm"]
    assert (proxy.requests, "sesame" in str(llm.requests[0][0])) == ([], False)


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@example.com/v1", False),
        ("https://myapi.openai.com/v1", False),
    ],
)
def test_only_openais_own_address_counts_as_openai(url, wanted):
    assert is_openai(url) == wanted


def test_requests_are_bounded_time_out_and_pause_when_all_fail(tiny, llm):
    llm.reply, llm.delay = last_word, 0.05
    table = Reader(tiny, **llm.settings, llm_below=1, llm_concurrency=3).answer(*pairs(12))
    assert (llm.most_busy, set(table["model"].to_pylist())) == (3, {"scripted"})
    slow = Reader(tiny, **llm.settings, llm_below=1, llm_timeout=0.01).answer(*pairs(1))
    assert slow["note"][0].as_py().endswith("APITimeoutError")
    llm.reply, llm.delay, llm.requests = lambda prompt: 401, 0, []
    notes = Reader(tiny, **llm.settings, llm_below=1).answer(*pairs(100))["note"].to_pylist()
    assert set(notes) == {"the LLM failed: AuthenticationError (401)"}
    assert len(llm.requests) < 15


def test_what_needs_an_llm_is_refused_without_one(tiny):
    with pytest.raises(SpanmillError, match="set llm_url"):
        Reader(tiny, questions={"a": {"text": "Is it?", "type": "yes_no"}})
    for settings, message in [
        ({"type": "yes_no"}, "set llm_url"),
        ({"llm_url": "http://127.0.0.1:1"}, "give it to Reader"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            Reader(tiny).answer("who", "monks", **settings)
    with pytest.raises(SpanmillError, match="together"):
        Reader(tiny, llm_model="a")


@pytest.mark.slow
def test_a_real_server_with_a_small_model(real):
    """The model is too weak to be right, so this checks only that every outcome is sound."""
    port, model = free_port(), "HuggingFaceTB/SmolLM2-135M-Instruct"
    command = [
        "transformers",
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--device",
        "cpu",
        "--dtype",
        "float32",
    ]
    rows = [json.loads(line) for line in (ROOT / "data/sample.jsonl").read_text().splitlines()[:6]]
    with started(*command, HF_HUB_DISABLE_TELEMETRY="1") as server:
        wait_for(lambda: listening(port), server)
        settings = {
            "llm_url": f"http://127.0.0.1:{port}/v1",
            "llm_model": model,
            "llm_below": 1,
            "llm_concurrency": 1,
            "llm_timeout": 200,
        }
        reader, before = Reader(real.model, **settings), real.stats.counts["llm_completion_tokens"]
        results = reader.answer(
            [row["question"] for row in rows], [row["context"] for row in rows]
        ).to_pylist()
    for row, result in zip(rows, results, strict=True):
        assert result["model"] == model or "LLM" in result["note"]
        assert (
            result["status"] == "no_answer"
            or result["answer"] == row["context"][result["start"] : result["end"]]
        )
    assert any(result["model"] == model for result in results)
    assert real.stats.counts["llm_completion_tokens"] > before
