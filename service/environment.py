"""How the numerical libraries should behave. They read these variables once, when they are first imported."""

import os

DEFAULTS = {
    # Threads that spin while they wait make small products many times slower whenever two jobs share the cores.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "PASSIVE",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # Compiled training does not use oneDNN, which announces itself at any log level.
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


def tame_libraries() -> None:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
