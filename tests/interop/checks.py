"""What the checks against TensorFlow share."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path


class MismatchError(Exception):
    """Freshet and TensorFlow do not agree."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise MismatchError(message)


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_checks(checks: Iterable[Callable[[str, Path], None]]) -> None:
    """Gives each the program that the command line names, and an empty directory."""
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} FRESHET_PROGRAM")
    try:
        for check in checks:
            with tempfile.TemporaryDirectory(prefix="freshet-") as directory:
                check(sys.argv[1], Path(directory))
    except (MismatchError, subprocess.CalledProcessError) as error:
        sys.exit(f"interop: {error}")
