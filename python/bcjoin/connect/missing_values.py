"""fillna, dropna and replace, as projections and filters."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import types

from ..frame import Frame
from ..text import quote_name
from .errors import fail_analysis
from .expressions import name_parts
from .plan import Plan
from .types import literal_sql, type_sql

_REALS = (types.FloatType, types.DoubleType)


def fields_named(plan: Plan, names: Sequence[str]) -> list[types.StructField]:
    """All of them, if there are no names."""
    found = []
    for name in names:
        same = [field for field in plan.schema if field.name.lower() in (name.lower(), name_parts(name)[-1].lower())]
        if len(same) != 1:
            condition = "AMBIGUOUS_REFERENCE" if same else "UNRESOLVED_COLUMN.WITH_SUGGESTION"
            fail_analysis(condition, f'"{name}" names {len(same)} of the columns {", ".join(plan.schema.names)}.')
        found.append(same[0])
    return found or list(plan.schema)


def _suits(literal: Any, kind: types.DataType) -> bool:
    family = {"string": types.StringType, "boolean": types.BooleanType}.get(literal.WhichOneof("literal_type"))
    return isinstance(kind, family or types.NumericType)


def _present(field: types.StructField) -> str:
    """The column, with NULL for NaN."""
    name = quote_name(field.name)
    return f"nanvl({name}, NULL)" if isinstance(field.dataType, _REALS) else name


def _changed(plan: Plan, values: dict[str, str]) -> Frame:
    columns = ", ".join(f"{value} AS {quote_name(name)}" for name, value in values.items())
    return plan.frame.with_columns(columns) if columns else plan.frame


def fill(plan: Plan, request: Any) -> Frame:
    fields = fields_named(plan, request.cols)
    if len(request.values) == 1:
        fillings = [(field, request.values[0]) for field in fields if _suits(request.values[0], field.dataType)]
    else:
        fillings = list(zip(fields, request.values))
    return _changed(
        plan,
        {
            f.name: f"coalesce({_present(f)}, CAST({literal_sql(value)} AS {type_sql(f.dataType)}))"
            for f, value in fillings
        },
    )


def drop(plan: Plan, request: Any) -> Frame:
    tests = [f"{_present(field)} IS NOT NULL" for field in fields_named(plan, request.cols)]
    least = request.min_non_nulls if request.HasField("min_non_nulls") else len(tests)
    if least == len(tests):
        return plan.frame.filter(" AND ".join(tests))
    return plan.frame.filter(f"size(filter(array({', '.join(tests)}), is_present -> is_present)) >= {least}")


def replace(plan: Plan, request: Any) -> Frame:
    values = {}
    for field in fields_named(plan, request.cols):
        if request.replacements and _suits(request.replacements[0].old_value, field.dataType):
            name, kind = quote_name(field.name), type_sql(field.dataType)
            branches = " ".join(
                f"WHEN {name} = {literal_sql(pair.old_value)} THEN CAST({literal_sql(pair.new_value)} AS {kind})"
                for pair in request.replacements
            )
            values[field.name] = f"CASE {branches} ELSE {name} END"
    return _changed(plan, values)
