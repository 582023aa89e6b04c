"""A hub that gains commits, fails and stalls, played by a server on loopback."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.keys import fingerprint
from spanmill.reader.model import hub as client
from spanmill.reader.model_cache import open_model

NAME = "team/model"


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    state = SimpleNamespace(commits={}, stalls=None, fails=None, ended=threading.Event())

    def commit(folder, readme):
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()} | {"README.md": readme}
        state.main = hashlib.sha1(repr(files).encode()).hexdigest()
        state.commits[state.main] = files

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            if state.stalls and state.stalls in path:
                state.ended.wait(30)
            if state.fails and state.fails in path:
                return self.send_error(401)
            sha = next((sha for sha in state.commits if sha in path), state.main)
            files = state.commits[sha]
            if "/resolve/" in path:
                body = files[path.rpartition("/")[2]]
            elif "/tree/" in path:
                listed = [
                    {
                        "type": "file",
                        "path": name,
                        "size": len(content),
                        "oid": hashlib.sha1(content).hexdigest(),
                    }
                    for name, content in files.items()
                ]
                body = json.dumps(listed).encode()
            else:
                body = json.dumps(
                    {"id": NAME, "sha": sha, "siblings": [{"rfilename": name} for name in files]}
                ).encode()
            self.send_response(200)
            headers = {
                "Content-Length": len(body),
                "ETag": hashlib.sha1(body).hexdigest(),
                "X-Repo-Commit": sha,
            }
            for key, value in headers.items():
                self.send_header(key, str(value))
            self.end_headers()
            return self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        for name in ("_ASK_SECONDS", "_FIRST_ASK_SECONDS", "_UPDATE_SECONDS"):
            monkeypatch.setattr(client, name, 2)
        state.commit = commit
        commit(tiny, b"first")
        yield state
        state.fails = "/"
        state.ended.set()
        server.shutdown()


def test_only_a_commit_that_changes_the_model_changes_its_results_key(hub, tiny, family):
    first = open_model(NAME)
    hub.commit(tiny, b"a better README")
    second = open_model(NAME)
    assert first.label != second.label == f"{NAME}@{hub.main}"
    assert fingerprint(first, Settings()) == fingerprint(second, Settings())
    hub.commit(family("bert", 1), b"retrained")
    assert fingerprint(open_model(NAME), Settings()) != fingerprint(first, Settings())


@pytest.mark.parametrize(
    ("trouble", "where"),
    [("stalls", "/api/"), ("fails", "/api/"), ("stalls", "safetensors"), ("fails", "safetensors")],
)
def test_a_hub_in_trouble_costs_a_bounded_wait_and_the_cached_model_is_used(
    hub, family, caplog, trouble, where
):
    cached = open_model(NAME)
    hub.commit(family("bert", 1), b"retrained")
    setattr(hub, trouble, where)
    started = time.monotonic()
    assert open_model(NAME) == cached
    assert time.monotonic() - started < 20  # the server would have stalled for 30
    assert f"using the cached {cached.label}" in caplog.text
    hub.fails = "/"  # a download that broke off has not spoilt the cached copy
    assert open_model(NAME) == cached


def test_with_no_cached_copy_a_stall_is_an_error(hub):
    hub.stalls = "/"
    with pytest.raises(SpanmillError, match=r"cannot get model.*TimeoutError"):
        open_model(NAME)
