"""The library's diagnostics as exceptions."""

from ._library import library


class Error(Exception):
    """A call failed on every rank. The session is still usable, unless a peer was lost."""

    def __init__(self, message: str, hint: str = "", condition: str = "", place: str = "") -> None:
        super().__init__("\n".join(line for line in (message, place, hint and f"hint: {hint}") if line))
        self.message = message
        self.hint = hint
        self.place = place  # the line of SQL, and a line that marks the spot; or empty
        self.condition = condition  # Spark's name for the kind of error, such as DIVIDE_BY_ZERO, or empty


class QueryError(Error):
    """Something is wrong with the query, its data or its output."""


class UsageError(Error, ValueError):
    """A wrong argument, option or setting."""


class MemoryLimitError(Error, MemoryError):
    """The memory limit, or the system, refused an allocation."""


class PeerLostError(Error):
    """A rank fell silent. Close the session, and end the process without MPI_Finalize."""


class QueryWarning(UserWarning):
    """Such as a hint that could not be applied. Only the driver gets these."""


def last_error() -> Error:
    """Why this thread's latest call failed."""
    found = library.bcj_last_error().contents
    place = ""
    if found.line:
        before, marked = found.excerpt[: found.mark_offset], found.excerpt[found.mark_offset :][: found.mark_length]
        mark = " " * len(_text(before)) + "^" * max(len(_text(marked)), 1)
        place = f"    {_text(found.excerpt)}\n    {mark}"
    kind: type[Error] = (QueryError, UsageError, MemoryLimitError, PeerLostError)[found.code - 1]
    return kind(_text(found.message), _text(found.hint), _text(found.condition), place)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
