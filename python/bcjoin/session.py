"""A session: the ranks, their threads and memory, the settings and the views."""

import atexit
import contextlib
import ctypes
import functools
import json
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _library, _mirror
from ._arrow import ArrowStreamable, Rows, stream_in
from ._library import decode, encode, library
from ._mirror import mirrored
from .errors import QueryWarning, UsageError, last_error
from .frame import Frame, PathName
from .text import quote_string


class Session:
    """Use it on the thread that made it. With a communicator, every rank makes the same calls in the same order.

    `comm` is an mpi4py communicator. With `launched` instead, the session starts MPI itself if mpirun or srun started
    the process. With neither it has one rank. Threads, memory and the folder for spilling are per rank.
    `on_warning` takes the text of each warning, in place of the `warnings` module.
    """

    def __init__(
        self,
        comm: Any = None,
        *,
        launched: bool = False,
        threads: "int | None" = None,
        memory_limit: "str | None" = None,
        temp_dir: "PathName | None" = None,
        settings: "Mapping[str, object] | None" = None,
        record_metrics: bool = False,
        on_warning: "Callable[[str], None] | None" = None,
    ) -> None:
        self.on_warning = on_warning or functools.partial(warnings.warn, category=QueryWarning, stacklevel=5)
        self.session = self
        self._handle = ctypes.c_void_p()
        self._thread = threading.get_ident()
        self._is_launched = launched
        self._warnings: list[str] = []
        self._leader: _mirror.Leader | None = None
        self._followed: dict[int, Frame] | None = None
        self._handles: dict[int, int] = {}  # of the frames, by their serial numbers
        self._n_frames = 0
        self._dropped: deque[int] = deque()
        self._options = _library.SessionOptions(
            None if comm is None else _address_of(comm),
            threads or 0,
            encode(memory_limit),
            encode(temp_dir),
            record_metrics,
            _library.OnWarning(lambda _, text: self._warnings.append(decode(text))),
            _library.OnProgress(lambda *_: None),  # lets Python run its signal handlers
        )
        start = library.bcj_program_start if launched else library.bcj_session_open
        self._conclude(start(ctypes.byref(self._options), ctypes.byref(self._handle)))
        self.rank: int = library.bcj_session_rank(self._handle)
        self.n_ranks: int = library.bcj_session_n_ranks(self._handle)
        if self._thread == threading.main_thread().ident:
            atexit.register(self.close)
        for key, value in (settings or {}).items():
            self.set(key, value)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_closed(self) -> bool:
        return not self._handle

    def close(self) -> None:
        """Frees the frames too. Results that have been read stay valid."""
        if not self.is_closed:
            atexit.unregister(self.close)
            self._close()

    @mirrored(collective=True)
    def _close(self) -> None:
        handle, self._handle = self._handle, ctypes.c_void_p()
        (library.bcj_program_finish if self._is_launched else library.bcj_session_close)(handle)

    def interrupt(self) -> None:
        """Makes the running query, or else the next, fail on every rank. Any thread may call it."""
        if not self.is_closed:
            library.bcj_session_interrupt(self._handle)

    @mirrored(collective=True)
    def set(self, key: str, value: object) -> None:
        """As SET. None restores the default."""
        text = None if value is None else _library.spell(value)
        self._conclude(library.bcj_session_set(self._handle, encode(key), encode(text)))

    def get(self, key: str) -> "str | None":
        self._check()
        value = library.bcj_session_get(self._handle, encode(key))
        return None if value is None else decode(value)

    @mirrored(collective=False)
    def read(self, path: PathName, *, local: bool = False, **options: object) -> Frame:
        """A file, folder or glob, with Spark's reader options. With `local`, each node has files of its own."""
        read = library.bcj_read_local if local else library.bcj_read
        return self._adopt(read(self._handle, encode(path), _library.pairs(options)))

    @mirrored(collective=False)
    def read_as_spark(self, format: str, path: PathName, options: Mapping[str, object]) -> Frame:
        """With Spark's defaults, under which a CSV file has no header and columns of text."""
        return self._adopt(
            library.bcj_read_as_spark(self._handle, encode(format), encode(path), _library.pairs(options))
        )

    def from_arrow(self, rows: "ArrowStreamable | None") -> Frame:
        """The union of the ranks' tables, which are used in place. Ranks other than the driver may pass None."""
        # The stream is taken first, so that a table which cannot give one fails before the other ranks wait for it.
        return self._from_stream(None if rows is None else Rows(rows.__arrow_c_stream__()))

    @mirrored(collective=True)
    def _from_stream(self, rows: "ArrowStreamable | None") -> Frame:
        capsule = None if rows is None else rows.__arrow_c_stream__()
        with self._interruptible():
            return self._adopt(library.bcj_read_arrow(self._handle, None if capsule is None else stream_in(capsule)))

    def register(self, name: str, table: "Frame | PathName | ArrowStreamable", **options: Any) -> Frame:
        """Gives a frame, files, or a pyarrow, pandas or Polars table a name in SQL."""
        if isinstance(table, (str, os.PathLike)):
            table = self.read(table, **options)
        elif not isinstance(table, Frame):
            table = self.from_arrow(table)
        table.create_view(name)
        return table

    @mirrored(collective=False)
    def sql(self, query: str, frames: Sequence[Frame] = ()) -> Frame:
        """One query, which runs when its rows are asked for. The tables `#0`, `#1`, ... are the `frames`."""
        if not frames:
            return self._adopt(library.bcj_sql(self._handle, encode(query)))
        handles = (ctypes.c_void_p * len(frames))(*(self._handle_of(frame) for frame in frames))
        return self._adopt(library.bcj_sql_over(self._handle, encode(query), handles, len(frames)))

    @mirrored(collective=True)
    def run(self, script: str) -> list[Frame]:
        """Runs any statements, and returns a frame for each that has an answer. A query is not yet run."""
        answers = []

        def keep(_: int, answer: Any) -> int:
            rows, plan = answer.contents.rows, decode(answer.contents.plan)
            query = encode(f"SELECT {quote_string(plan)} AS plan")
            frame = library.bcj_df_pin_views(rows) if rows else library.bcj_sql_over(self._handle, query, None, 0)
            answers.append(self._adopt(frame))
            return 0

        self._act(library.bcj_run, self._handle, encode(script), _library.OnAnswer(keep), None)
        return answers

    @mirrored(collective=True)
    def metrics(self) -> Any:
        """The figures of the queries since the previous call; None except on the driver. Needs `record_metrics`."""
        return json.loads(self._text_of(library.bcj_session_metrics, self._handle) or "null")

    @mirrored(collective=True)
    def save_figures(
        self, metrics: "PathName | None" = None, report: "PathName | None" = None, *, only_check: bool = False
    ) -> None:
        """Writes those figures as JSON and as a page. An input, or a file of another kind, is never replaced."""
        call = library.bcj_session_check_figures if only_check else library.bcj_session_save_figures
        self._act(call, self._handle, encode(metrics), encode(report))

    def lead(self) -> bool:
        """From here on the driver alone makes the calls. There this returns True at once. On the other ranks it repeats
        the driver's calls, and returns False when the session has been closed."""
        if self.rank == 0:
            self._leader = _mirror.Leader(self) if self.n_ranks > 1 else None
            return True
        self._followed = {}
        _mirror.follow(self, self._followed)
        return False

    def _check(self) -> None:
        if self.is_closed:
            raise UsageError("the session has been closed")
        if threading.get_ident() != self._thread:
            raise UsageError("a session is used on the thread that made it")

    def _enter(
        self, target: object, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], collective: bool
    ) -> None:
        self._check()
        # Ranks must free frames in step, which their garbage collectors would not do.
        if self._dropped and name != "_free" and (self._leader or self.n_ranks == 1):
            self._free([self._dropped.popleft() for _ in range(len(self._dropped))])
        if self._leader:
            self._leader.record(target, name, args, kwargs)
            if collective:
                self._leader.send()

    @mirrored(collective=False)
    def _free(self, serials: list[int]) -> None:
        for serial in serials:
            library.bcj_df_free(self._handles.pop(serial, None))
            if self._followed:
                self._followed.pop(serial, None)

    def _adopt(self, handle: int) -> Frame:
        self._n_frames += 1
        self._handles[self._n_frames] = handle
        frame = Frame(self, self._n_frames)
        if self._followed is not None:
            self._followed[self._n_frames] = frame
        return frame

    def _handle_of(self, frame: Frame) -> int:
        if frame.session is not self or frame._serial not in self._handles:
            raise UsageError("the frame has been closed, or belongs to another session")
        return self._handles[frame._serial]

    def _relay(self, data: bytes) -> bytes:
        address, size = ctypes.c_char_p(data), ctypes.c_size_t(len(data))
        self._conclude(library.bcj_session_relay(self._handle, ctypes.byref(address), ctypes.byref(size)))
        return ctypes.string_at(address, size.value)

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Ctrl-C stops the query on all ranks, and then does what it would have done."""
        is_main = threading.current_thread() is threading.main_thread()
        usual = signal.getsignal(signal.SIGINT) if is_main else None
        if not callable(usual):
            yield
            return
        caught = []

        def stop(*arguments: Any) -> None:
            caught.append(arguments)
            self.interrupt()

        signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
            if caught:
                usual(*caught[0])

    def _act(self, function: Any, *arguments: object) -> None:
        with self._interruptible():
            self._conclude(function(*arguments))

    def _text_of(self, function: Any, *arguments: object) -> str:
        text = ctypes.c_char_p()
        self._act(function, *arguments, ctypes.byref(text))
        return decode(text.value)

    def _conclude(self, code: int) -> None:
        error = last_error() if code else None
        while self._warnings:
            self.on_warning(self._warnings.pop(0))
        if error:
            raise error


def _address_of(comm: Any) -> int:
    from mpi4py import MPI

    return int(MPI._addressof(comm))
