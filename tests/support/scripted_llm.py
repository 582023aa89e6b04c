"""An OpenAI-compatible server on loopback that does as a test tells it."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((self.headers, prompt := body["messages"][-1]["content"]))
            server.bodies.append(body)
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        time.sleep(server.delay)
        reply = server.reply(prompt)
        with server.lock:
            server.busy -= 1
        if refused := server.refused_keys & body.keys():
            reply = 400
        completion = {
            "error": {"message": f"Unsupported parameter: {refused}"},
            "choices": [{"message": {"content": reply}, "finish_reason": server.finish_reason}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 2},
        }
        content = reply if isinstance(reply, bytes) else json.dumps(completion).encode()
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_llm():
    """Its `reply(prompt)` gives the text of a completion, a status code, or the bytes of a whole body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.handle_error = lambda *_: None  # a client that timed out has hung up
        server.lock, server.requests, server.busy, server.most_busy, server.delay = (
            threading.Lock(),
            [],
            0,
            0,
            0,
        )
        server.bodies, server.refused_keys, server.finish_reason = [], set(), "stop"
        server.settings = {"llm_url": f"http://127.0.0.1:{server.server_port}/v1", "llm_model": "scripted"}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def last_word(prompt):
    return prompt.partition("\n\nQuestion")[0].split()[-1]
