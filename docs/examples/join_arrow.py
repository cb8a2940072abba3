#!/usr/bin/env python3
"""Joins pyarrow tables with libbcjoin through ctypes. Tables go in and come out as Arrow C streams.

usage: join_arrow.py [PATH/libbcjoin.so]
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_char, c_char_p, c_int, c_void_p
from typing import Any

import pyarrow as pa

ArrowArrayStream = c_void_p * 5


class Diagnostic(ctypes.Structure):
    _fields_ = [("code", c_int), ("message", c_char * 1024), ("hint", c_char * 512)]


SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "bcj_last_error": (POINTER(Diagnostic), []),
    "bcj_session_open": (c_int, [c_void_p, c_void_p]),
    "bcj_session_close": (None, [c_void_p]),
    "bcj_read_arrow": (c_void_p, [c_void_p, c_void_p]),
    "bcj_sql": (c_void_p, [c_void_p, c_char_p]),
    "bcj_df_create_view": (c_int, [c_void_p, c_char_p]),
    "bcj_df_to_arrow": (c_int, [c_void_p, c_void_p]),
}


def load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (result, arguments) in SIGNATURES.items():
        getattr(library, name).restype = result
        getattr(library, name).argtypes = arguments
    return library


def query(library: ctypes.CDLL, sql: str, **tables: pa.Table) -> pa.Table:
    def check(code: int) -> None:
        if code:
            error = library.bcj_last_error().contents
            raise RuntimeError(b"\n".join([error.message, error.hint]).decode(errors="replace").strip())

    session, stream = c_void_p(), ArrowArrayStream()
    check(library.bcj_session_open(None, byref(session)))
    try:
        for name, table in tables.items():
            table.to_reader()._export_to_c(ctypes.addressof(stream))
            check(library.bcj_df_create_view(library.bcj_read_arrow(session, stream), name.encode()))
        check(library.bcj_df_to_arrow(library.bcj_sql(session, sql.encode()), stream))
        with pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)) as reader:
            return reader.read_all()
    finally:
        library.bcj_session_close(session)


def main() -> None:
    library = load(sys.argv[1] if len(sys.argv) > 1 else "libbcjoin.so.0")
    sales = pa.table({"store_id": [1, 2, 1, 3], "amount": [10.0, 20.0, 5.0, 7.5]})
    stores = pa.table({"store_id": [1, 2], "region": ["north", "south"]})
    sql = "SELECT region, sum(amount) AS revenue FROM sales LEFT JOIN stores USING (store_id) GROUP BY 1 ORDER BY 1"
    print(query(library, sql, sales=sales, stores=stores).to_pydict())


if __name__ == "__main__":
    main()
