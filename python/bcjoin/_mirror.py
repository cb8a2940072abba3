"""Lets the driver alone run a program: it records its calls, and the other ranks repeat them."""

import contextlib
import functools
import io
import os
import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .errors import Error, PeerLostError

if TYPE_CHECKING:
    from .frame import Frame
    from .session import Session

Method = TypeVar("Method", bound=Callable[..., Any])


def mirrored(collective: bool) -> Callable[[Method], Method]:
    """For a method of a session or a frame that changes what all ranks must hold alike, and calls no other such."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def call(self: "Session | Frame", *args: Any, **kwargs: Any) -> Any:
            self.session._enter(self, method.__name__, args, kwargs, collective)
            return method(self, *args, **kwargs)

        return cast(Method, call)

    return decorate


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "."


class Leader:
    """Calls wait here until a collective one needs the other ranks."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._calls = io.BytesIO()
        self._folder = _working_folder()

    def record(self, target: object, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        from .frame import Frame

        class Recorder(pickle.Pickler):
            def persistent_id(self, value: object) -> object:
                if isinstance(value, Frame):
                    return value._serial
                if value is session:
                    return "session"
                return "rows" if hasattr(value, "__arrow_c_stream__") else None  # they stay on the driver

        session, call = self._session, io.BytesIO()
        Recorder(call).dump((target, name, args, kwargs))
        self._calls.write(call.getvalue())

    def send(self) -> None:
        calls, self._calls = self._calls.getvalue(), io.BytesIO()
        if (folder := _working_folder()) != self._folder:  # a relative path must mean the same on every rank
            self._folder = folder
            calls = pickle.dumps((None, "chdir", (folder,), {})) + calls
        self._session._relay(calls)


def follow(session: "Session", frames: "dict[int, Frame]") -> None:
    """Repeats the driver's calls, until one closes the session. `frames` gets those that the calls make."""

    class Player(pickle.Unpickler):
        def persistent_load(self, identity: Any) -> object:
            return session if identity == "session" else None if identity == "rows" else frames[identity]

    while not session.is_closed:
        data = session._relay(b"")
        calls = io.BytesIO(data)
        while calls.tell() < len(data):
            target, name, args, kwargs = Player(calls).load()
            if target is None:
                with contextlib.suppress(OSError):  # a query then says that this rank sees other files
                    os.chdir(*args)
                continue
            try:
                getattr(target, name)(*args, **kwargs)
            except PeerLostError:
                raise
            except (Error, ValueError):
                continue  # the driver has met the same, and reports it
