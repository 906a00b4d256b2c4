"""Time the real command as a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

REAL_DATA = Path(os.environ.get("DUSTCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.megabytes:6.0f} MB"


def timed(*command: object) -> Timing:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        output.seek(0), errors.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        return Timing(seconds, usage.ru_maxrss / 1024, output.read())


def dustcast(home: Path, *arguments: object) -> Timing:
    return timed(sys.executable, "-m", "service", "--home", home, *arguments)
