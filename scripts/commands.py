"""What the Python scripts share: running commands, and fetching programs."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Word = str | Path


def run(*words: Word, cwd: Path = ROOT, **variables: str) -> bytes:
    """Runs a command, which must succeed, and returns what it printed."""
    environment = os.environ | variables
    return subprocess.run(words, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE).stdout


def conda(prefix: Path, *packages: str) -> Path:
    """Installs packages from conda-forge once, and returns the folder of their programs."""
    if not (prefix / "bin").exists():
        run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix / "bin"


def require(holds: bool, failure: str) -> None:
    """Ends the script with a message and status 1 unless a check holds."""
    if not holds:
        raise SystemExit(f"failed: {failure}")
