"""Where the tests find the package, its library and the launchers."""

import os
import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
os.environ["BCJOIN_LIBRARY"] = str(Path(os.environ["BCJOIN"]).absolute().parent / ".libs/libbcjoin.so")
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ["TZ"] = "UTC"
sys.path.insert(0, os.environ["PYTHONPATH"])

SUBMIT = [sys.executable, "-m", "bcjoin.submit"]


def on_ranks(n_ranks):
    return [*shlex.split(os.environ["MPIRUN"]), "-n", str(n_ranks)] if n_ranks > 1 else []
