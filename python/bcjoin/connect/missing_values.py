"""fillna, dropna and replace, as projections and filters."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import types

from ..frame import Frame
from ..text import quote_name
from .errors import SparkError
from .expressions import dotted_sql, position_sql
from .plan import Plan
from .types import literal_sql, type_sql

_REALS = (types.FloatType, types.DoubleType)


class Column(NamedTuple):
    sql: str
    name: str
    kind: types.DataType


def all_columns(plan: Plan) -> list[Column]:
    """By position, as names may repeat after a join."""
    return [Column(position_sql(i), field.name, field.dataType) for i, field in enumerate(plan.schema)]


def columns_named(plan: Plan, names: Sequence[str]) -> list[Column]:
    """All of them, if there are no names. A name may have a qualifier, or be a struct's field."""
    if not names:
        return all_columns(plan)
    texts = [dotted_sql(name) for name in names]
    fields = plan.derive(plan.frame.select(", ".join(texts))).schema
    return [Column(sql, field.name, field.dataType) for sql, field in zip(texts, fields)]


def _suits(literal: Any, kind: types.DataType) -> bool:
    family = {"string": types.StringType, "boolean": types.BooleanType}.get(literal.WhichOneof("literal_type"))
    return isinstance(kind, family or types.NumericType)


def _present(column: Column) -> str:
    """With NULL for NaN."""
    return f"nanvl({column.sql}, NULL)" if isinstance(column.kind, _REALS) else column.sql


def _position(plan: Plan, column: Column) -> "int | None":
    """None for a struct's field."""
    namesakes = [i for i, name in enumerate(plan.schema.names) if name.lower() == column.name.lower()]
    for i in namesakes:
        if column.sql.lower() in (position_sql(i), quote_name(column.name).lower()):
            return i
    for i in namesakes:  # a qualified name: the column that still answers to it when it stands alone
        with contextlib.suppress(SparkError):
            _ = plan.derive(plan.frame.select(position_sql(i)).select(column.sql)).schema
            return i
    return None


def _changed(plan: Plan, values: Sequence[tuple[Column, str]]) -> Frame:
    items = [column.sql for column in all_columns(plan)]
    for column, value in values:
        if (position := _position(plan, column)) is not None:
            items[position] = f"{value} AS {quote_name(plan.schema.names[position])}"
    return plan.frame.select(", ".join(items)) if values else plan.frame


def fill(plan: Plan, request: Any) -> Frame:
    columns = columns_named(plan, request.cols)
    if len(request.values) == 1:
        fillings = [(column, request.values[0]) for column in columns if _suits(request.values[0], column.kind)]
    else:
        fillings = list(zip(columns, request.values))
    filled = "coalesce({}, CAST({} AS {}))".format
    return _changed(plan, [(c, filled(_present(c), literal_sql(value), type_sql(c.kind))) for c, value in fillings])


def drop(plan: Plan, request: Any) -> Frame:
    tests = [f"{_present(column)} IS NOT NULL" for column in columns_named(plan, request.cols)]
    least = request.min_non_nulls if request.HasField("min_non_nulls") else len(tests)
    if least in (1, len(tests)):
        return plan.frame.filter((" OR " if least == 1 else " AND ").join(tests) or "true")
    return plan.frame.filter(f"size(filter(array({', '.join(tests)}), is_present -> is_present)) >= {least}")


def replace(plan: Plan, request: Any) -> Frame:
    values = []
    for column in columns_named(plan, request.cols):
        if request.replacements and _suits(request.replacements[0].old_value, column.kind):
            branches = " ".join(
                f"WHEN {column.sql} = {literal_sql(pair.old_value)} "
                f"THEN CAST({literal_sql(pair.new_value)} AS {type_sql(column.kind)})"
                for pair in request.replacements
            )
            values.append((column, f"CASE {branches} ELSE {column.sql} END"))
    return _changed(plan, values)
