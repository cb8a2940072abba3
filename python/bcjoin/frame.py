"""A frame is a query that has not run. Verbs make new frames, and take their expressions in Spark SQL."""

import ctypes
import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Union

from . import _library
from ._arrow import Rows, empty_capsule, stream_in
from ._library import encode, library
from ._mirror import mirrored

if TYPE_CHECKING:
    from .session import Session

PathName = Union[str, "os.PathLike[str]"]


class Frame:
    """A verb's mistake is raised by the first action. bcjoin.h says more of each call."""

    def __init__(self, session: "Session", serial: int) -> None:
        self.session = session
        self._serial = serial

    def __del__(self) -> None:
        self.session._dropped.append(self._serial)

    def close(self) -> None:
        """Optional, but for a cached frame on several ranks that should go before its session does."""
        self.session._free([self._serial])

    @property
    def _handle(self) -> int:
        return self.session._handle_of(self)

    @mirrored(collective=False)
    def _verb(self, name: str, *arguments: "Frame | str | int | None") -> "Frame":
        given = [
            self.session._handle_of(a) if isinstance(a, Frame) else a if isinstance(a, int) else encode(a)
            for a in arguments
        ]
        return self.session._adopt(getattr(library, f"bcj_df_{name}")(self._handle, *given))

    def alias(self, name: str) -> "Frame":
        return self._verb("alias", name)

    def identify(self, id: int) -> "Frame":
        """In verbs on later frames, `#id`.name is then this very frame's column."""
        return self._verb("identify", id)

    def pin_views(self) -> "Frame":
        return self._verb("pin_views")

    def with_parameters(self, values: str) -> "Frame":
        return self._verb("with_parameters", values)

    def filter(self, condition: str) -> "Frame":
        return self._verb("filter", condition)

    def select(self, columns: str) -> "Frame":
        return self._verb("select", columns)

    def with_columns(self, columns: str) -> "Frame":
        return self._verb("with_columns", columns)

    def drop(self, columns: "str | None" = None, *, names: "str | None" = None) -> "Frame":
        return self._verb("drop", columns, names)

    def rename(self, renamings: str) -> "Frame":
        return self._verb("rename", renamings)

    @mirrored(collective=False)
    def name_columns(self, names: str, never_null: Sequence[bool] = ()) -> "Frame":
        flags = (ctypes.c_bool * (names.count(",") + 1))(*never_null) if never_null else None
        return self.session._adopt(library.bcj_df_name_columns(self._handle, encode(names), flags))

    def drop_duplicates(self, columns: "str | None" = None) -> "Frame":
        return self._verb("drop_duplicates", columns)

    def join(
        self, other: "Frame", on: "str | None" = None, how: str = "inner", *, using: "str | None" = None
    ) -> "Frame":
        if on and using:
            raise ValueError("a join takes a condition or columns, not both")
        return self._verb("join_using", other, using, how) if using else self._verb("join", other, on, how)

    def union_by_name(self, other: "Frame", allow_missing: bool = False) -> "Frame":
        return self._verb("union_by_name", other, allow_missing)

    def hint(self, name: str) -> "Frame":
        return self._verb("hint", name)

    def broadcast(self) -> "Frame":
        return self.hint("broadcast")

    def aggregate(self, keys: "str | None", aggregates: str) -> "Frame":
        return self._verb("aggregate", keys, aggregates)

    def pivot(self, keys: "str | None", column: str, values: str, aggregates: str) -> "Frame":
        return self._verb("pivot", keys, column, values, aggregates)

    def unpivot(self, ids: "str | None", columns: "str | None", names: str) -> "Frame":
        return self._verb("unpivot", ids, columns, names)

    def order_by(self, keys: str) -> "Frame":
        return self._verb("order_by", keys)

    def limit(self, n_rows: int) -> "Frame":
        if n_rows < 0:
            raise ValueError("a limit cannot be negative")
        return self._verb("limit", n_rows)

    @mirrored(collective=True)
    def schema(self) -> dict[str, Any]:
        """As Spark's StructType.jsonValue gives it."""
        schema: dict[str, Any] = json.loads(self.session._text_of(library.bcj_df_schema, self._handle))
        return schema

    @property
    def columns(self) -> list[str]:
        return [field["name"] for field in self.schema()["fields"]]

    @mirrored(collective=True)
    def explain(self, mode: "str | None" = None) -> str:
        """`mode` may be "extended", "cost", or "analyze", which runs the query."""
        return self.session._text_of(library.bcj_df_explain, self._handle, encode(mode))

    @mirrored(collective=True)
    def create_view(self, name: str) -> None:
        self.session._act(library.bcj_df_create_view, self._handle, encode(name))

    @mirrored(collective=True)
    def cache(self) -> "Frame":
        """Runs the frame now, and keeps its rows and the relations that are later built from them."""
        self.session._act(library.bcj_df_cache, self._handle)
        return self

    @mirrored(collective=True)
    def checkpoint(self) -> "Frame":
        """As cache, but for good, so that the files that the rows came from may be replaced."""
        self.session._act(library.bcj_df_checkpoint, self._handle)
        return self

    @mirrored(collective=True)
    def unpersist(self) -> None:
        self.session._act(library.bcj_df_unpersist, self._handle)

    @mirrored(collective=True)
    def write(
        self,
        path: "PathName | None" = None,
        *,
        format: "str | None" = None,
        mode: str = "error",
        partition_by: Sequence[str] = (),
        options: "Mapping[str, object] | None" = None,
        table: "str | None" = None,
        inserts: bool = False,
        spark_defaults: bool = False,
        resume: bool = False,
        single_part: bool = False,
    ) -> None:
        """One file, a folder (with a slash at the end) or a table. `mode` is error, ignore, append or overwrite."""
        if path is None and table is None:
            raise ValueError("a write needs a path or a table")
        columns = _library.strings([partition_by] if isinstance(partition_by, str) else list(partition_by))
        target = (encode(path), -1, encode(format), encode(mode), columns, _library.pairs(options or {}), encode(table))
        saving = _library.SaveOptions(*target, inserts, spark_defaults, resume, single_part)
        self.session._act(library.bcj_df_save, self._handle, ctypes.byref(saving))

    @mirrored(collective=True)
    def _stream(self, on_driver: bool) -> Rows:
        capsule = empty_capsule()
        self.session._act(
            library.bcj_df_collect if on_driver else library.bcj_df_to_arrow, self._handle, stream_in(capsule)
        )
        return Rows(capsule)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Runs the frame, and gives this rank's share of the rows."""
        return self._stream(False).__arrow_c_stream__()

    def collect(self) -> Rows:
        """Runs the frame, and gives the driver all its rows as an Arrow stream."""
        return self._stream(True)

    def to_arrow(self, *, gather: bool = False) -> Any:
        """This rank's share of the rows, or with `gather` all of them on the driver, as a pyarrow table."""
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self._stream(gather)).read_all()

    def to_pandas(self, *, gather: bool = False) -> Any:
        return self.to_arrow(gather=gather).to_pandas()

    def to_polars(self, *, gather: bool = False) -> Any:
        import polars

        return polars.DataFrame(self._stream(gather))
