"""bcjoin.h, as ctypes sees it."""

import ctypes
import os
from collections.abc import Mapping
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any


class Diagnostic(ctypes.Structure):
    _fields_ = (
        ("code", c_int),
        ("message", c_char * 1024),
        ("hint", c_char * 512),
        ("line", c_uint),
        ("column", c_uint),
        ("excerpt", c_char * 256),
        ("mark_offset", c_uint),
        ("mark_length", c_uint),
        ("condition", c_char * 96),
    )


class Answer(ctypes.Structure):
    _fields_ = (("rows", c_void_p), ("plan", c_char_p), ("is_last_query", c_bool))


OnWarning = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
OnProgress = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
OnAnswer = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(Answer))


class SessionOptions(ctypes.Structure):
    _fields_ = (
        ("communicator", c_void_p),
        ("n_threads", c_uint),
        ("memory_limit", c_char_p),
        ("temp_dir", c_char_p),
        ("record_metrics", c_bool),
        ("on_warning", OnWarning),
        ("on_progress", OnProgress),
        ("context", c_void_p),
    )


class SaveOptions(ctypes.Structure):
    _fields_ = (
        ("path", c_char_p),
        ("fd", c_int),
        ("format", c_char_p),
        ("mode", c_char_p),
        ("partition_by", POINTER(c_char_p)),
        ("options", POINTER(c_char_p)),
        ("table", c_char_p),
        ("inserts", c_bool),
        ("spark_defaults", c_bool),
        ("resume", c_bool),
        ("single_part", c_bool),
    )


# The result, and then the arguments: p a pointer, s a string, c a code, b a bool, u an unsigned, l a size or a count.
_SIGNATURES = {
    "s": "version",
    "cpp": "session_open program_start session_metrics df_schema df_to_arrow df_collect df_save",
    "vp": "session_close session_interrupt program_finish df_free",
    "up": "session_rank session_n_ranks",
    "b": "program_should_report",
    "cpss": "session_set session_check_figures session_save_figures",
    "sps": "session_get",
    "cppp": "session_relay",
    "cpspp": "run",
    "ppsp": "read read_local df_name_columns",
    "ppssp": "read_as_spark",
    "ppp": "read_arrow",
    "ppspl": "sql_over",
    "pp": "df_pin_views",
    "ppl": "df_identify df_limit",
    "pps": "sql df_alias df_filter df_select df_hint df_order_by df_with_columns df_rename df_drop_duplicates "
    "df_with_parameters",
    "ppss": "df_aggregate df_drop",
    "ppsss": "df_unpivot",
    "ppssss": "df_pivot",
    "pppss": "df_join df_join_using",
    "pppb": "df_union_by_name",
    "cp": "df_cache df_unpersist df_checkpoint",
    "cps": "df_create_view",
    "cpsp": "df_explain",
}
_TYPES: dict[str, Any] = {"v": None, "p": c_void_p, "s": c_char_p, "c": c_int, "b": c_bool, "u": c_uint, "l": c_uint64}

# An installation and a wheel both put the library beside this file. MPI's plugins look for its symbols globally.
library = ctypes.CDLL(os.environ.get("BCJOIN_LIBRARY") or str(Path(__file__).with_name("libbcjoin.so")), os.RTLD_GLOBAL)
library.bcj_last_error.restype = POINTER(Diagnostic)
for _signature, _names in _SIGNATURES.items():
    for _name in _names.split():
        _function = getattr(library, f"bcj_{_name}")
        _function.restype, *_arguments = (_TYPES[letter] for letter in _signature)
        _function.argtypes = _arguments


def version() -> str:
    return decode(library.bcj_version())


def encode(text: "str | os.PathLike[str] | None") -> "bytes | None":
    if text is None:
        return None
    data = os.fspath(text).encode(errors="surrogateescape")
    if b"\0" in data:
        raise ValueError("a name, a path or SQL cannot hold a NUL character")
    return data


def decode(data: "bytes | None") -> str:
    return (data or b"").decode(errors="replace")


def spell(value: object) -> str:
    """The value of an option or a setting."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def strings(texts: "list[str]") -> "ctypes.Array[c_char_p]":
    """Ends with NULL."""
    return (c_char_p * (len(texts) + 1))(*map(encode, texts))


def pairs(options: Mapping[str, object]) -> "ctypes.Array[c_char_p]":
    return strings([text for key, value in options.items() for text in (key, spell(value))])
