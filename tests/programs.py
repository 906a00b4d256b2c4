import os
import shutil

import pytest


def program(name):
    """The path of a program that a test needs. Without it the test is skipped, except in CI."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on the PATH")
