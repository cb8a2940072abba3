"""Columns' metadata, which no query depends on. It follows a column's name until an alias gives that name anew."""

import json
from collections.abc import Sequence
from typing import Any

from pyspark.sql import types

from .expressions import name_parts
from .plan import Plan

_SELECT_LISTS = ("expressions", "grouping_expressions", "aggregate_expressions")


def _aliases(kind: str, request: Any) -> list[Any]:
    if kind == "with_columns":
        return list(request.aliases)
    lists = [getattr(request, name, ()) for name in _SELECT_LISTS] if kind in ("project", "aggregate") else []
    return [item.alias for items in lists for item in items if item.HasField("alias")]


def of_relation(kind: str, request: Any, inputs: Sequence[Plan], declared: "types.DataType | None") -> dict[str, Any]:
    if isinstance(declared, types.StructType):
        return {field.name.lower(): field.metadata for field in declared if field.metadata}
    before = {name: value for plan in reversed(inputs) for name, value in plan.metadata.items()}
    after = dict(before)
    for alias in _aliases(kind, request):
        source = name_parts(alias.expr.unresolved_attribute.unparsed_identifier)[-1].lower()
        after[alias.name[0].lower()] = json.loads(alias.metadata) if alias.metadata else before.get(source)
    for pair in request.renames if kind == "with_columns_renamed" else ():
        after[pair.new_col_name.lower()] = after.pop(pair.col_name.lower(), None)
    return {name: value for name, value in after.items() if value}
