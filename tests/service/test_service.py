"""The service, through a real server on loopback."""

import json
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from forms import delivery_note
from processes import free_port, listening, spanmill, wait_for
from scripted_llm import last_word
from serving import Client, serving
from tiny_models import pairs

from spanmill.configs import SpanmillError, load_settings
from spanmill.reader import Reader
from spanmill.reader.inference.engine import Engine
from spanmill.reader.live_settings import Setup
from spanmill.reader.model_cache import open_models
from spanmill.reader.request import Request
from spanmill.service import server
from spanmill.service.deployment import Deployment
from spanmill.service.shapes import Ask
from spanmill.udfs import answer_questions

ASKS = [{"question": question, "context": context} for question, context in zip(*pairs(40), strict=True)]
LONG = {"question": "who", "context": pairs(1, words=(150_000, 150_000))[1][0]}


def comparable(row):
    return json.loads(
        json.dumps({key: row[key] for key in row.keys() - {"latency_ms"}}),
        parse_float=lambda text: round(float(text), 3),
    )


@pytest.fixture(scope="module")
def service(tiny):
    flags = ["--model", tiny, "--read", "all", "--max-queue", 50, "--max-body-bytes", 2_000_000]
    with serving(*flags) as service:
        assert (service.call("/health")[:2], service.call("/answer", ASKS[0])[0]) == (
            (503, {"ready": False, "models": []}),
            503,
        )
        yield service.ready()


def test_it_gives_the_readers_fields_in_the_shape_that_was_asked(service, tiny):
    reader = Reader(tiny)
    wanted = list(map(comparable, reader.answer(*pairs(40)).to_pylist()))
    assert list(map(comparable, service.ask(ASKS))) == wanted
    batches = service.metric("batch_rows_count")
    with ThreadPoolExecutor(20) as pool:
        assert list(map(comparable, pool.map(service.ask, ASKS))) == wanted
    assert service.metric("batch_rows_count") - batches < 40
    own = [{"top_k": 3, "always_answer": True}, {"no_answer_margin": -99}, {"type": "passage"}]
    for settings, row in zip(own, service.ask([ASKS[0] | each for each in own]), strict=True):
        assert comparable(row) == comparable(reader.answer(*ASKS[0].values(), **settings).to_pylist()[0])
    assert service.ask([]) == []
    assert not any("java" in child.name() for child in service.process.children(recursive=True))


def test_a_bad_row_is_invalid_a_bad_request_is_named_and_no_text_is_logged(service):
    rows = service.ask(
        [{"question": "secret", "context": text} for text in (None, 7, " ", "half \ud83d", ["secret"])] + [{}]
    )
    assert {row["status"] for row in rows} == {"invalid"}
    for body, headers, status, message in [
        (b'{"secret', {}, 422, "body: JSON"),
        (b"\xff\xfe\xfd", {}, 400, "body"),
        (b"[" * 100_000, {}, 400, "body"),
        ([{"top_k": "secret"}], {}, 422, "0.top_k: "),
        (b'{"no_answer_margin": NaN}', {}, 422, "no_answer_margin: "),
        ({"type": "yes_no"}, {}, 422, "llm_url"),
        (ASKS * 2, {}, 413, "50 rows at most"),
        (ASKS[0], {"Content_Type": "text/plain"}, 415, "application/json"),
        (ASKS[0], {"Host": "rebound.example"}, 403, "localhost"),
    ]:
        code, content, _ = service.call("/answer?secret", body, **headers)
        assert (code, message in content["error"], "secret" in content["error"]) == (status, True, False), (
            content
        )
    assert service.metric('requests_total{code="422"}') == 4
    assert "secret" not in service.log


@pytest.mark.parametrize(
    "rest",
    [b"Content-Length: 2000001\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\nfffffff\r\n" + b" " * 2_000_001],
    ids=["declared", "chunked"],
)
def test_an_oversized_body_is_refused_before_it_has_been_sent(service, rest):
    with socket.create_connection(("127.0.0.1", service.port), 10) as client:
        client.sendall(
            b"POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + rest
        )
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_long_document_holds_up_no_short_one_and_a_full_queue_says_when_to_retry(service):
    with ThreadPoolExecutor(2) as pool:
        batches, long = service.metric("batch_rows_count"), pool.submit(service.ask, LONG)
        wait_for(lambda: service.metric("batch_rows_count") > batches, service.process)
        waiting = pool.submit(service.ask, ASKS)
        wait_for(lambda: service.metric('queue_rows{lane="long"}') == 40, service.process)
        status, _, headers = service.call("/answer", ASKS)
        assert (status, int(headers["Retry-After"]) > 0) == (429, True)
        assert all(service.ask(ask)["latency_ms"] for ask in ASKS[:3])
        assert not long.done()
        assert (long.result()["status"] in ("answered", "no_answer"), len(waiting.result())) == (True, 40)


def stalled_upload(service, size):
    client = socket.create_connection(("127.0.0.1", service.port), 30)
    head = "POST /answer HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    client.sendall(f"{head}\r\nContent-Length: {size}\r\n\r\n".encode() + b" " * (size - 1))
    return client


def test_stalled_uploads_give_way_to_other_requests(service):
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(stalled_upload(service, 2_000_000)) for _ in range(16)]
        assert service.ask(ASKS[0])["status"] in ("answered", "no_answer")
        assert first.recv(12) == b"HTTP/1.1 408"


def test_health_follows_a_model_that_dies_and_recovers(tiny, monkeypatch):
    port, broken, usual = free_port(), threading.Event(), Engine._forward

    def forward(*arguments):
        if broken.is_set():
            raise SpanmillError("the model stopped working")
        return usual(*arguments)

    monkeypatch.setattr(Engine, "_forward", forward)
    monkeypatch.setattr(
        server, "_Server", lambda *given, own=server._Server: servers.append(own(*given)) or servers[0]
    )
    servers, client = [], Client(port)
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(server.serve, model=tiny, port=port)
        try:
            until(lambda: listening(port) and client.call("/health")[0] == 200, serving)
            broken.set()
            assert (client.call("/answer", ASKS[0])[0], client.call("/health")[0]) == (500, 503)
            broken.clear()
            until(lambda: client.call("/health")[0] == 200, serving)
        finally:
            servers[0].should_exit = True


def test_a_guide_that_needs_no_model_loads_it_only_for_another_question(tiny, notes_guide):
    guide, questions = notes_guide
    settings, (text, values) = load_settings(model=tiny, guide=guide, questions=questions), delivery_note(50)
    deployment = Deployment(Setup(settings, Request.load(settings), open_models(settings)), None)
    [model] = deployment.models
    taught = model.read(deployment.asked(Ask(context=text)).rows)["candidates"].to_pylist()
    assert (taught[0][0]["text"].upper(), model.stats.counts["model_loads"]) == (values["customer"][0], 0)
    with ThreadPoolExecutor(2) as pool:
        others = list(pool.map(model.read, [deployment.asked(Ask(**ask)).rows for ask in ASKS[:2]]))
    assert [table["source"][0].as_py() for table in others] == ["model", "model"]
    assert model.stats.counts["model_loads"] == 1


def until(condition, running):
    while not condition():
        assert not running.done(), running.result()
        time.sleep(0.05)


def test_the_openapi_page_fetches_nothing_from_elsewhere(service):
    page = service.call("/docs")[1]
    assert "://" not in page
    assert all(service.call(path)[0] == 200 for path in re.findall(r'"(/\S+\.(?:js|css))"', page))


@pytest.mark.slow
def test_it_keeps_to_its_own_openapi_spec(service, tmp_path):
    # A request may be well formed and still ask for yes_no of a service that has no LLM.
    options = ["--max-examples", "150", "--seed", "0", "--exclude-checks", "positive_data_acceptance"]
    command = ["schemathesis", "run", f"http://127.0.0.1:{service.port}/openapi.json", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]


@pytest.mark.slow
def test_a_new_model_takes_over_with_no_failed_request_and_shares_agree_with_the_job(spark, family, tmp_path):
    config, models = tmp_path / "job.toml", [family("bert"), family("roberta")]
    config.write_text(f"model = {models[0]!r}")
    with serving("--config", config) as service, ThreadPoolExecutor(1) as pool:
        service.ready()
        done = threading.Event()

        def keep_asking():
            return {service.ask(ASKS[0])["model"].partition("@")[0] for _ in iter(done.is_set, True)}

        def change(text, logged):
            count = service.log.count(logged)
            config.write_text(text)
            wait_for(lambda: service.log.count(logged) > count or seen.done(), service.process)

        seen = pool.submit(keep_asking)
        change(f"model = {str(tmp_path)!r}", "rejected")
        change("model = ", "rejected")
        change(f"model = {models[1]!r}", "now answering")
        assert service.ask(ASKS[0])["model"].startswith(models[1])
        shares = "".join(
            f"[[models]]\nmodel = {model!r}\nshare = {share}\n"
            for model, share in zip(models, (2, 1), strict=True)
        )
        questions = '[questions]\nplain = "who began"\n'
        questions += 'clause = { text = "why", type = "passage", always_answer = true }\n'
        change(shares + questions, "now answering")
        done.set()
        assert seen.result() == set(models)
        assert service.metric("rejected_settings") == 2

        rows = [(at, ask["context"]) for at, ask in enumerate(ASKS)]
        frame = spark.createDataFrame(rows, "id int, context string")
        for split in ("", 'split_col = "id"\n'):
            if split:
                config.write_text(split + shares + questions)
                wait_for(lambda: service.call("/answer", ASKS[0])[0] == 422, service.process)
            table = answer_questions(frame, config=config, wide=True).orderBy("id").collect()
            served = [service.ask({"id": at, "context": context}) for at, context in rows]
            for row, answer in zip(table, served, strict=True):
                details = row.qa_details.asDict(True)
                assert {
                    name: comparable(each | {"question": 0, "question_name": 0})
                    for name, each in details.items()
                } == {
                    name: comparable(each | {"question": 0, "question_name": 0})
                    for name, each in answer.items()
                }
            assert len({answer["plain"]["model"] for answer in served}) == 2
        for question in ("clause", "WHY "):
            assert (
                service.ask({"id": 0, "question": question, "context": rows[0][1]})["value"]
                == served[0]["clause"]["value"]
            )


@pytest.mark.slow
def test_another_address_needs_a_token_and_sigterm_finishes_what_was_accepted(tiny, llm):
    result = spanmill("serve", "--host", "0.0.0.0", SPANMILL_TOKEN="")
    assert (result.returncode, "set SPANMILL_TOKEN" in result.stderr) == (1, True)
    result = spanmill("serve", "--port", 0, "--model", "/absent")
    assert (result.returncode, "is not a folder" in result.stderr) == (1, True)

    llm.reply, llm.delay = last_word, 1
    flags = ["--llm-url", llm.settings["llm_url"], "--llm-model", "scripted", "--llm-below", 1]
    with serving("--model", tiny, *flags, SPANMILL_TOKEN="sesame") as service, ThreadPoolExecutor(1) as pool:
        service.ready()
        assert (
            service.call("/metrics")[0]
            == service.call("/answer", ASKS[0], Authorization="Bearer sésame")[0]
            == 401
        )
        accepted = pool.submit(
            service.call, "/answer", ASKS[:2], Authorization="Bearer sesame", Host="any.example"
        )
        wait_for(lambda: llm.requests, service.process)
        service.process.terminate()
        wait_for(lambda: service.call("/health")[0] == 503, service.process)
        assert service.call("/answer", [], Authorization="Bearer sesame")[0] == 200  # until it has drained
        assert [row["model"] for row in accepted.result()[1]] == ["scripted"] * 2
        assert service.process.wait(20) == 0
        assert "sesame" not in service.log


@pytest.mark.slow
@pytest.mark.parametrize("signals", [1, 2])
def test_a_stalled_upload_does_not_keep_it_from_stopping(tiny, signals):
    with serving("--model", tiny, "--drain-seconds", 0 if signals == 1 else 600) as service:
        with stalled_upload(service.ready(), 100):
            service.process.terminate()
            if signals == 2:
                wait_for(lambda: service.call("/health")[0] == 503, service.process)
                service.process.terminate()
            assert service.process.wait(30) == 0
        assert "Traceback" not in service.log
