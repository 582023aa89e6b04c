"""`spanmill serve` in a process of its own."""

import os
import re
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from json import dumps, loads
from tempfile import NamedTemporaryFile

import psutil
from processes import kill, wait_for


class Client:
    def __init__(self, port):
        self.port = port

    def call(self, path, body=None, **headers):
        """The status, the content, and the headers. A body that is no bytes is sent as JSON."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Content-Type": "application/json"} | {
            key.replace("_", "-"): value for key, value in headers.items()
        }
        content = dumps(body).encode() if isinstance(body, dict | list) else body
        try:
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        return (
            response.status,
            loads(text) if "json" in response.headers["Content-Type"] else text,
            response.headers,
        )

    def ask(self, body):
        status, content, _ = self.call("/answer", body)
        assert status == 200, content
        return content

    def metric(self, name):
        return float(
            re.search(rf"^spanmill_{re.escape(name)} (.*)", self.call("/metrics")[1], re.MULTILINE)[1]
        )


class Service(Client):
    def __init__(self, process, log):
        self.process, self._log = process, log
        wait_for(lambda: "listening" in self.log, process)
        super().__init__(int(re.search(r"listening on http://.*:(\d+)", self.log)[1]))

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def ready(self):
        wait_for(lambda: self.call("/health")[0] == 200, self.process)
        return self


@contextmanager
def serving(*flags, **environment):
    command = ["spanmill", "serve", "--port", "0", *map(str, flags)]
    environment = os.environ | {"JAVA_HOME": "/absent"} | environment
    with (
        NamedTemporaryFile("r") as log,
        open(log.name, "a") as output,  # noqa: PTH123
        psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=environment) as process,
    ):
        try:
            yield Service(process, log)
        finally:
            kill(process)
