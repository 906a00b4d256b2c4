"""The real `dustcast serve`, started as systemd starts it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory


@dataclass
class Daemon:
    process: subprocess.Popen
    url: str
    notices: socket.socket
    log: Path

    def await_notice(self, state: str) -> None:
        while not self.notices.recv(4096).decode().startswith(state):
            pass

    def megabytes(self) -> float:
        return resident_megabytes(self.process.pid)


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def eventually(condition: Callable[[], object], seconds: float = 240) -> None:
    limit = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > limit:
            raise TimeoutError(f"Not within {seconds} s")
        time.sleep(0.2)


@contextmanager
def running_daemon(home: Path, **environment: str) -> Iterator[Daemon]:
    command = [sys.executable, "-m", "service", "--home", str(home), "serve", "--port", "0"]
    with TemporaryDirectory() as scratch, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(f"{scratch}/notify")
        notices.settimeout(120)
        environment |= {"NOTIFY_SOCKET": f"{scratch}/notify", "DUSTCAST_DAEMON__RETRAIN": "false"}
        log = Path(scratch, "log")
        with log.open("w") as file, subprocess.Popen(command, stderr=file, env=os.environ | environment) as process:
            try:
                ready = notices.recv(4096).decode()
                assert ready.startswith("READY=1\n"), log.read_text()
                yield Daemon(process, ready.split()[-1], notices, log)
            finally:
                process.terminate()
