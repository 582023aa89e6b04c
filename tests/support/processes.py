"""Commands and servers in processes of their own."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


def spanmill(*arguments, **environment):
    return subprocess.run(
        ["spanmill", *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


@contextmanager
def started(*command, **environment):
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
