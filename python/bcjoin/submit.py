"""bcjoin-submit: runs a PySpark script on the driver, while the other ranks execute."""

import argparse
import functools
import importlib.util
import os
import queue
import re
import runpy
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from . import __version__
from ._library import library
from .errors import Error, PeerLostError, UsageError
from .session import Session

_CLIENT = {
    "pyspark": "pyspark",
    "pyarrow": "pyarrow",
    "pandas": "pandas",
    "grpc": "grpcio",
    "grpc_status": "grpcio-status",
    "zstandard": "zstandard",
}
# MPI and the ranks' own options decide these.
_IGNORED = """master deploy-mode driver-memory driver-cores executor-memory executor-cores total-executor-cores
    num-executors queue driver-java-options""".split()
_PROPERTY = re.compile(r"([^#!\s=][^\s=]*)\s*[=\s]\s*(.*)")
_STACK_BYTES = 256 << 20  # a plan is translated and bound as deeply as its calls are chained
_LAUNCHER_VARIABLES = ("PMIX_", "PMI_", "OMPI_COMM_WORLD_", "OMPI_MCA_ess")


class _Parser(argparse.ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        """Every rank parses, but only one speaks."""
        if all(os.environ.get(name, "0") == "0" for name in ("PMIX_RANK", "PMI_RANK", "SLURM_PROCID")):
            super()._print_message(message, file)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key:
        raise argparse.ArgumentTypeError(f'"{text}" is not KEY=VALUE')
    return key, value


def _parse(arguments: "list[str] | None") -> argparse.Namespace:
    parser = _Parser("bcjoin-submit", description=__doc__, allow_abbrev=False)
    pairs: dict[str, Any] = {"action": "append", "default": [], "type": _pair}
    parser.add_argument("script", nargs="?", help="a PySpark script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="its own")
    parser.add_argument("-c", "--conf", "--hivevar", metavar="KEY=VALUE", help="a setting or variable", **pairs)
    parser.add_argument("-t", "--table", metavar="NAME=PATH", help="a view of files, as bcjoin reads them", **pairs)
    parser.add_argument("--local-table", metavar="NAME=PATH", help="likewise, of each node's own files", **pairs)
    parser.add_argument("--option", metavar="NAME.KEY=VALUE", help="a reader option for such a table", **pairs)
    parser.add_argument("--threads", type=int, help="for each rank")
    parser.add_argument("--memory-limit", metavar="SIZE", help="for each rank")
    parser.add_argument("--temp-dir", metavar="FOLDER", help="for spill files")
    parser.add_argument("--metrics", type=Path, metavar="FILE", help="write the queries' figures there, as JSON")
    parser.add_argument("--report", type=Path, metavar="FILE", help="and as an HTML page")
    parser.add_argument("--properties-file", type=Path, metavar="FILE", help="settings, as in spark-defaults.conf")
    parser.add_argument("--name", help="spark.app.name")
    parser.add_argument("--py-files", default="", metavar="PATHS", help="modules and archives to import from")
    parser.add_argument("--serve", action="store_true", help="run no script, but wait for a notebook's requests")
    parser.add_argument("--port", type=int, default=0, help="to serve on; default: any free one")
    parser.add_argument("--version", action="version", version=f"bcjoin-submit {__version__}")
    for name in _IGNORED:
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.serve == bool(options.script):
        parser.error("give either a script or --serve")
    return options


class _Engine:
    """The session's thread. The main one is the script's, which gets the signals."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        usual = threading.stack_size(_STACK_BYTES)
        threading.Thread(target=self._work, name="bcjoin-session", daemon=True).start()
        threading.stack_size(usual)

    def _work(self) -> None:
        while True:
            task, outcome = self._tasks.get()
            try:
                outcome.set_result(task())
            except PeerLostError as error:
                print(f"bcjoin: {error}", file=sys.stderr, flush=True)
                os._exit(1)  # the launcher ends the other ranks
            except BaseException as error:
                outcome.set_exception(error)
            del task, outcome

    def run(self, task: Callable[[], Any]) -> Any:
        outcome: Future[Any] = Future()
        self._tasks.put((task, outcome))
        return outcome.result()


def _take_local_zone(session: Session) -> None:
    """As Spark does. The client reads a datetime without a zone as local time, and it must show as it was written."""
    path = os.path.realpath("/etc/localtime")
    name = os.environ.get("TZ", path).removeprefix(":").rpartition("zoneinfo/")[2]
    try:
        session.set("spark.sql.session.timeZone", name)
    except UsageError:
        offset = time.strftime("%z")
        session.set("spark.sql.session.timeZone", "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:]}")


def _wants_figures(options: argparse.Namespace) -> bool:
    return bool(options.metrics or options.report)


def _prepare(session: Session, options: argparse.Namespace) -> None:
    if _wants_figures(options):
        session.save_figures(options.metrics, options.report, only_check=True)
    _take_local_zone(session)
    lines = options.properties_file.read_text().splitlines() if options.properties_file else []
    defaults = [(found[1], found[2]) for line in lines if (found := _PROPERTY.fullmatch(line.strip()))]
    for key, value in defaults + options.conf + ([("spark.app.name", options.name)] if options.name else []):
        session.set(key, value)
    for name, path, is_local in [(*pair, False) for pair in options.table] + [
        (*pair, True) for pair in options.local_table
    ]:
        own = {
            key[len(name) + 1 :]: value for key, value in options.option if key.lower().startswith(f"{name.lower()}.")
        }
        session.register(name, path, local=is_local, **own)


def _check(options: argparse.Namespace) -> None:
    if missing := [package for module, package in _CLIENT.items() if not importlib.util.find_spec(module)]:
        raise Error(
            f"{sys.executable} lacks {', '.join(missing)}",
            f"Run: {sys.executable} -m pip install 'pyspark[connect]==4.1.*'",
        )
    if options.script and not os.path.exists(options.script):
        raise Error(f'there is no script "{options.script}"')


def _run_script(options: argparse.Namespace) -> int:
    sys.argv = [options.script, *options.arguments]
    modules = [Path(path) for path in options.py_files.split(",") if path]
    sys.path[:1] = [
        str(Path(options.script).resolve().parent),
        *(str(m.parent if m.suffix == ".py" else m) for m in modules),
    ]
    try:
        runpy.run_path(options.script, run_name="__main__")
    except SystemExit as end:
        if isinstance(end.code, int) or end.code is None:
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != options.script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _serve(address: str, token: str) -> int:
    """The token goes into a file that only this user can read, as a log may be read by others."""
    with tempfile.TemporaryDirectory(prefix="bcjoin-") as folder:
        path = Path(folder, "remote")
        path.touch(0o600)
        path.write_text(f"{address}/;token={token}")
        print(f"Serving {address} on {os.uname().nodename}. Connect there with", flush=True)
        print(f"    SparkSession.builder.remote(open({str(path)!r}).read()).getOrCreate()", flush=True)
        stopped = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopped.set())
        stopped.wait()
    return 0


def _drive(engine: _Engine, session: Session, options: argparse.Namespace) -> int:
    _check(options)
    engine.run(functools.partial(_prepare, session, options))
    # MPI has started, and a program that the script runs is not one of its ranks.
    for name in [name for name in os.environ if name.startswith(_LAUNCHER_VARIABLES)]:
        del os.environ[name]
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    sys.setrecursionlimit(20000)
    from .connect import classic
    from .connect.server import Server

    server = Server(session, engine.run, options.port)
    try:
        if options.serve:
            status = _serve(server.address, server.token)
        else:
            classic.connect_to(server.address, server.token, server.forgotten.append)
            status = _run_script(options)
            classic.disconnect()
    finally:
        server.stop()
    if _wants_figures(options):
        engine.run(functools.partial(session.save_figures, options.metrics, options.report))
    return status


@functools.lru_cache(1024)  # each look at a schema binds the plan again
def _warn_once(text: str) -> None:
    """Not through the warnings module, which many scripts silence."""
    print(f"warning: {text}", file=sys.stderr)


def main(arguments: "list[str] | None" = None) -> int:
    options, engine = _parse(arguments), _Engine()
    resources = {"threads": options.threads, "memory_limit": options.memory_limit, "temp_dir": options.temp_dir}
    try:
        session = engine.run(
            functools.partial(
                Session, launched=True, record_metrics=_wants_figures(options), on_warning=_warn_once, **resources
            )
        )
    except Error as error:
        if library.bcj_program_should_report():
            print(f"bcjoin-submit: {error}", file=sys.stderr)
        engine.run(lambda: library.bcj_program_finish(None))
        return 1
    if session.rank:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver decides what Ctrl-C ends
    if not engine.run(session.lead):
        return 0
    try:
        return _drive(engine, session, options)
    except (Error, OSError) as error:
        print(f"bcjoin-submit: {error}", file=sys.stderr)
        return 1
    finally:
        sys.stdout.flush()
        engine.run(session.close)


if __name__ == "__main__":
    sys.exit(main())
