"""System programs that some tests need."""

import os
import shutil
import subprocess

import pytest


def program(*names):
    """The path of the first that is installed. With none, the test is skipped, or fails if CI=true."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
    return give_up(f"{names[0]} is not installed")


def promtool(*arguments, stdin=""):
    """Run it, and expect no complaint."""
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
