"""The review page's server, alone in a thread or as the whole command, and a reviewer who uses its HTTP."""

import hashlib
import re
import socket
import threading
import time
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import httpx2 as httpx
import psutil
import uvicorn
from processes import kill, wait_for

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.documents.document import DocumentFile
from spanmill.jobs.inputs.documents.extract import extract
from spanmill.reader.finishing.finish import finish
from spanmill.reader.guide.verdicts import document_digest
from spanmill.reader.request import Request
from spanmill.reader.result import Candidate, Result
from spanmill.reader.rows import Row
from spanmill.service.listening import server_config
from spanmill.service.review.app import Desk, build_app
from spanmill.service.review.decisions import DecisionLog
from spanmill.service.review.learning import Fitted, Learning
from spanmill.service.review.sample import Pages, SampledCell, SampledDocument, Suggestion
from spanmill.service.review.worklist import Worklist

TYPES = {"date": "date", "total": "number", "parties": "list", "renews": "yes_no"}  # by name; others are text


def span_of(words, text):
    return text.index(words), text.index(words) + len(words)


def result_of(row, found, sure=None, score=0.6):
    """`found` is the candidates' words, best first."""
    candidates = [Candidate.at(row.context, span_of(words, row.context), score) for words in found]
    return finish(
        row, Result(no_answer_score=0.1 if found else score, sure=sure, whole=True).answering(candidates)
    )


def document(label, content, sure=(), score=0.6, **found):
    """From a text or a file's bytes, with a cell for each keyword. `sure` names those that are."""
    text, pages = content, None
    if isinstance(content, bytes):
        read = extract(DocumentFile(content, label.rpartition(".")[2], None, 10**7))
        text, hashes = read.text, frozenset([hashlib.sha256(content).hexdigest()])
        pages = read.word_boxes and Pages(read.page_starts, read.word_boxes, label, hashes)
    cells = []
    for name, words in found.items():
        row = Row(f"What is the {name}?", text, Request(type=TYPES.get(name, "text"), name=name, top_k=5))
        cells.append(SampledCell(row.question, row.request, result_of(row, words, name in sure, score)))
    return SampledDocument(document_digest(text), label, text, cells, [("path", label)], pages)


class ScriptedLearner:
    """Once it has an example, it finds `pattern` for every question. `gate` holds up its fitting."""

    def __init__(self, pattern=None):
        self.pattern, self.examples, self.gate = pattern, [], threading.Event()
        self.gate.set()

    def fit(self, documents):
        self.gate.wait()
        self.examples = [each.label for each in documents]
        return Fitted({cell.key for each in documents for cell in each.cells} if self.pattern else ())

    def read(self, rows):
        if not (self.examples and self.pattern):
            return [Suggestion(Result()) for _ in rows]
        return [Suggestion(result_of(row, re.findall(self.pattern, row.context), True)) for row in rows]


class Reviewer:
    """One tab."""

    def __init__(self, url, tab="first", mode="teach"):
        self.url, self.http = url, httpx.Client(base_url=f"{url}/api/", timeout=120, trust_env=False)
        self.visit, self.document = {"tab": tab, "mode": mode}, None

    def ask(self, path, body=None):
        response = self.http.get(path) if body is None else self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def _show(self, shown):
        self.document, self.visit["document"] = shown, shown and shown["id"]
        return shown

    def next(self, skip=False):
        return self._show(self.ask("next", self.visit | {"skip": skip}))

    def open(self, id=None):
        return self._show(self.ask(f"documents/{id or self.document['id']}"))

    def status(self):
        return self.ask("status", self.visit)

    def settled(self):
        """The status, once the guide has every decision and has read the sample."""
        while any((status := self.status())[f"is_{what}"] for what in ("learning", "reading", "drawing")):
            time.sleep(0.05)
        return status

    def text(self):
        parts = range(len(self.document["edges"]) - 1)
        return "".join(self.ask(f"documents/{self.document['id']}/parts/{at}")["text"] for at in parts)

    def store(self, *decisions, reviewer=""):
        body = {"decisions": decisions, "reviewer": reviewer}
        stored = self.ask(f"documents/{self.document['id']}/decisions", body)
        for at, cell in stored["cells"].items():
            self.document["cells"][int(at)] = cell
        return stored

    def decide(self, cell, *spans, **fields):
        """Correct one cell, and return its answer's places."""
        self.store({"cell": cell, "spans": spans, "corrected": True} | fields)
        return self.document["cells"][cell]["decided"]["answer"]

    def confirm(self):
        """All the open cells, as Enter does."""
        decisions = [
            {
                "cell": at,
                "spans": [(place["start"], place["end"]) for place in cell["suggested"]],
                "value": next((place["value"] for place in cell["suggested"]), None),
                "corrected": False,
            }
            for at, cell in enumerate(self.document["cells"])
            if not cell["decided"] and self.visit["mode"] in cell["asked_in"]
        ]
        return self.store(*decisions) if decisions else None


def _no_picture(pages, number):
    raise SpanmillError("its file has moved")


class PageServer:
    """It stores reviews in a list, until it has a `failure`."""

    def __init__(self):
        self.url, self.stored, self.failure = None, [], None

    def store(self, reviews):
        if self.failure:
            raise SpanmillError(self.failure)
        self.stored += reviews


@contextmanager
def page_server(documents, learner=None, picture=_no_picture, draw=None, token=None):
    own, worklist = PageServer(), Worklist(documents, draw, "teach")
    learning = Learning(worklist, learner or ScriptedLearner())
    desk = Desk(worklist, DecisionLog(own.store, "ada"), learning, picture, "guide.json")
    server = uvicorn.Server(server_config(build_app(desk, token, False), 1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        own.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        learning.start()
        try:
            yield own
        finally:
            server.should_exit = True
            thread.join()
            learning.finish()


@contextmanager
def review_command(output, *flags, program="spanmill"):
    """Its address, and its process."""
    command = [program, "review", output, "--port", 0, *flags]
    with (
        NamedTemporaryFile("r") as log,
        open(log.name, "a") as written,  # noqa: PTH123
        psutil.Popen(list(map(str, command)), stderr=written) as process,
    ):

        def address():
            log.seek(0)
            assert process.poll() is None, log.read()
            return re.search(r"http://[\d.:]+", log.read())

        try:
            wait_for(address, process)
            yield address()[0], process
        finally:
            kill(process)
