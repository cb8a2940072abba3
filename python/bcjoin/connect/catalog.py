"""spark.catalog, and the temporary views, as SQL statements."""

import re
from typing import Any

import pyarrow
from pyspark.sql.connect.proto import StorageLevel
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from ..errors import Error
from ..frame import Frame
from ..session import Session
from ..text import quote_name, quote_string
from .errors import fail_analysis, refuse
from .expressions import dotted_sql, name_parts
from .plan import Plan
from .types import schema_sql
from .writes import format_named

_CATALOG = "spark_catalog"
_CACHING = re.compile(r"\s*(UN)?CACHE\s+(?:LAZY\s+)?TABLE\s+(?:IF\s+EXISTS\s+)?([\w.]+)", re.IGNORECASE)
_TEXT = pyarrow.string()
_DATABASES = pyarrow.schema([(name, _TEXT) for name in ("name", "catalog", "description", "locationUri")])
_TABLES = pyarrow.schema(
    [("name", _TEXT), ("catalog", _TEXT), ("namespace", pyarrow.list_(_TEXT)), ("description", _TEXT)]
    + [("tableType", _TEXT), ("isTemporary", pyarrow.bool_())]
)
_COLUMNS = pyarrow.schema(
    [(name, _TEXT) for name in ("name", "description", "dataType")]
    + [(name, pyarrow.bool_()) for name in ("nullable", "isPartition", "isBucket", "isCluster")]
)


def _table(schema: pyarrow.Schema, rows: list[tuple[Any, ...]]) -> pyarrow.RecordBatch:
    return pyarrow.RecordBatch.from_pylist([dict(zip(schema.names, row)) for row in rows], schema)


class Catalog:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.views: dict[str, Plan] = {}  # those made from frames, which may be waiting to be cached
        self._cached: set[str] = set()

    def create_view(self, name: str, plan: Plan, replaces: bool) -> None:
        key = ".".join(name_parts(name))
        if not replaces and self._is_view(key):
            fail_analysis("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", f"The temporary view {name} already exists.")
        _ = plan.schema
        plan.frame.create_view(key)
        self.views[key.lower()] = plan
        self._cached.discard(key.lower())

    def drop_view(self, name: str) -> bool:
        key = ".".join(name_parts(name))
        exists = self._is_view(key)
        if exists:
            self._session.run(f"DROP VIEW {quote_name(key)}")
        self.views.pop(key.lower(), None)
        self._cached.discard(key.lower())
        return exists

    def drop_views(self) -> None:
        """Those that were made from frames."""
        for key in self.views:
            self._session.run(f"DROP VIEW IF EXISTS {quote_name(key)}")

    def view_plans(self, text: str) -> list[Plan]:
        """Those that the text may name."""
        words = set(re.findall(r"[\w.]+", text.lower()))
        return [plan for name, plan in self.views.items() if name in words]

    def prepare_for(self, statement: str) -> None:
        """A statement may read its tables at once."""
        for plan in self.view_plans(statement):
            if any(below.storage_level is not None for below in plan.walk()):
                plan.ready()
        if caching := _CACHING.match(statement):
            (self._cached.discard if caching[1] else self._cached.add)(caching[2].lower())

    def _rows(self, statement: str) -> list[tuple[Any, ...]]:
        return Plan(self._session.run(statement)[-1]).rows()

    def _is_view(self, key: str) -> bool:
        if key.lower().startswith("global_temp."):
            try:
                listed = self._rows("SHOW TABLES IN global_temp")
            except Error:  # it exists only while it has a view
                return False
            return any(f"{space}.{name}".lower() == key.lower() for space, name, _ in listed)
        return any(is_temporary and name.lower() == key.lower() for _, name, is_temporary in self._rows("SHOW TABLES"))

    def _databases(self, pattern: str = "") -> list[tuple[Any, ...]]:
        like = f" LIKE {quote_string(pattern)}" if pattern else ""
        return [(name, _CATALOG, "", "") for (name,) in self._rows(f"SHOW DATABASES{like}")]

    def _tables(self, database: str = "", pattern: str = "") -> list[tuple[Any, ...]]:
        where = (f" IN {dotted_sql(database)}" if database else "") + (
            f" LIKE {quote_string(pattern)}" if pattern else ""
        )
        return [
            (name, None, [], None, "TEMPORARY", True)
            if is_temporary
            else (name, _CATALOG, [space], None, "MANAGED", False)
            for space, name, is_temporary in self._rows(f"SHOW TABLES{where}")
        ]

    def _find_table(self, request: Any) -> list[tuple[Any, ...]]:
        *path, name = name_parts(request.table_name)
        database = request.db_name or (path[-1] if path else "")
        try:
            return [
                row for row in self._tables(database) if row[0].lower() == name.lower() and not (database and row[-1])
            ]
        except Error:
            return []

    def _is_function(self, name: str) -> bool:
        try:
            self._session.sql(f"SELECT {quote_name(name)}()").schema()
        except Error as error:
            return error.condition not in ("UNRESOLVED_ROUTINE", "UNSUPPORTED_FEATURE")
        return True

    def _change(self, statement: str) -> None:
        self.prepare_for(statement)
        self._session.run(statement)

    def _value(self, kind: str, request: Any) -> object:
        """Of the calls that give one value, or none."""
        if kind == "current_database":
            return self._rows("SELECT current_database()")[0][0]
        if kind == "current_catalog":
            return _CATALOG
        if kind == "database_exists":
            return name_parts(request.db_name)[-1].lower() in [row[0] for row in self._databases()]
        if kind == "function_exists":
            return self._is_function(request.function_name)
        if kind == "table_exists":
            return bool(self._find_table(request))
        if kind in ("drop_temp_view", "drop_global_temp_view"):
            return self.drop_view(("global_temp." if "global" in kind else "") + request.view_name)
        if kind == "is_cached":
            view = self.views.get(request.table_name.lower())
            return request.table_name.lower() in self._cached or bool(view and view.storage_level is not None)
        if kind == "set_current_database":
            self._change(f"USE {dotted_sql(request.db_name)}")
        elif kind in ("cache_table", "uncache_table"):
            self._set_cached(request.table_name.lower(), kind == "cache_table")
        elif kind == "clear_cache":
            for name in list(self._cached):
                self._set_cached(name, False)
        elif kind not in ("refresh_table", "refresh_by_path", "recover_partitions"):  # files are listed for each action
            refuse(f"the catalog's {kind}")
        return None

    def _set_cached(self, name: str, is_cached: bool) -> None:
        view = self.views.get(name)
        if view and is_cached:
            view.storage_level = StorageLevel(use_disk=True, use_memory=True, deserialized=True, replication=1)
        elif view:
            view.unpersist()
        else:
            self._change(f"{'CACHE' if is_cached else 'UNCACHE'} TABLE {dotted_sql(name)}")
        (self._cached.add if is_cached else self._cached.discard)(name)

    def create_table(self, call: Any) -> Frame:
        request = getattr(call, call.WhichOneof("cat_type"))
        name, options = dotted_sql(request.table_name), dict(request.options)
        path = request.path or options.pop("path", "")
        statement = f"CREATE TABLE {name}"
        if request.schema.struct.fields:
            statement += f" ({schema_sql(proto_schema_to_pyspark_data_type(request.schema))})"  # type: ignore[arg-type]
        if request.source:
            statement += f" USING {quote_name(format_named(request.source))}"
        if options:
            statement += f" OPTIONS ({', '.join(f'{quote_string(k)} {quote_string(v)}' for k, v in options.items())})"
        self._session.run(statement + (f" LOCATION {quote_string(path)}" if path else ""))
        return self._session.sql(f"TABLE {name}")

    def answer(self, call: Any) -> pyarrow.RecordBatch:
        kind = call.WhichOneof("cat_type")
        request = getattr(call, kind)
        if kind == "list_databases":
            return _table(_DATABASES, self._databases(request.pattern))
        if kind == "get_database":
            found = self._databases(name_parts(request.db_name)[-1])
            return _table(
                _DATABASES, found or fail_analysis("SCHEMA_NOT_FOUND", f"There is no database {request.db_name}.")
            )
        if kind == "list_tables":
            return _table(_TABLES, self._tables(request.db_name, request.pattern))
        if kind == "get_table":
            found = self._find_table(request)
            return _table(
                _TABLES, found or fail_analysis("TABLE_OR_VIEW_NOT_FOUND", f"There is no table {request.table_name}.")
            )
        if kind == "list_columns":
            name = ".".join(map(dotted_sql, filter(None, (request.db_name, request.table_name))))
            fields = Plan(self._session.sql(f"TABLE {name}")).schema
            keys = [row[0] for row in self._rows(f"DESCRIBE {name}")[len(fields) :]]
            rows = [(f.name, None, f.dataType.simpleString(), f.nullable, f.name in keys, False, False) for f in fields]
            return _table(_COLUMNS, rows)
        if kind == "list_catalogs":
            return pyarrow.record_batch({"name": [_CATALOG], "description": pyarrow.nulls(1, _TEXT)})
        return pyarrow.record_batch({"value": [self._value(kind, request)]})
