"""Spark's types and literals as SQL."""

import datetime
import math
from decimal import Decimal
from typing import Any

from pyspark.sql import types
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from ..text import quote_name, quote_string
from .errors import refuse

_INTEGER_SUFFIXES = {"byte": "Y", "short": "S", "integer": "", "long": "L"}
_EPOCH = datetime.datetime(1970, 1, 1)


def type_sql(kind: types.DataType) -> str:
    if isinstance(kind, types.StructType):
        return "STRUCT<" + ", ".join(f"{quote_name(field.name)}: {type_sql(field.dataType)}" for field in kind) + ">"
    if isinstance(kind, types.ArrayType):
        return f"ARRAY<{type_sql(kind.elementType)}>"
    if isinstance(kind, types.MapType):
        return f"MAP<{type_sql(kind.keyType)}, {type_sql(kind.valueType)}>"
    if isinstance(kind, types.UserDefinedType):
        refuse("user-defined types")
    return kind.simpleString().upper()


def proto_type_sql(message: Any) -> str:
    if message.HasField("unparsed"):
        return str(message.unparsed.data_type_string)
    return type_sql(proto_schema_to_pyspark_data_type(message))


def schema_sql(schema: types.StructType) -> str:
    return ", ".join(f"{quote_name(field.name)} {type_sql(field.dataType)}" for field in schema)


def _real_sql(value: float, kind: str) -> str:
    if math.isfinite(value):
        return f"{value!r}{kind[0]}"
    literal = f"`#{'NaN' if math.isnan(value) else 'Infinity' if value > 0 else '-Infinity'}`"
    return literal if kind == "DOUBLE" else f"CAST({literal} AS {kind})"


def _interval_sql(micros: int) -> str:
    seconds, fraction = divmod(abs(micros), 1_000_000)
    time = f"{seconds // 86400} {seconds // 3600 % 24}:{seconds // 60 % 60}:{seconds % 60}.{fraction:06}"
    return f"INTERVAL '{'-' if micros < 0 else ''}{time}' DAY TO SECOND"


def _array_sql(literal: Any) -> str:
    if literal.array.elements:
        return f"array({', '.join(map(literal_sql, literal.array.elements))})"
    element = literal.data_type.array.element_type if literal.HasField("data_type") else literal.array.element_type
    return f"CAST(array() AS ARRAY<{proto_type_sql(element)}>)"


def literal_sql(literal: Any) -> str:
    kind = literal.WhichOneof("literal_type")
    value = getattr(literal, kind)
    if kind == "null":
        return "NULL" if value.HasField("null") else f"CAST(NULL AS {proto_type_sql(value)})"
    if kind in _INTEGER_SUFFIXES:
        return f"{value}{_INTEGER_SUFFIXES[kind]}"
    if kind in ("float", "double"):
        return _real_sql(value, kind.upper())
    if kind in ("timestamp", "timestamp_ntz"):
        moment = (_EPOCH + datetime.timedelta(microseconds=value)).isoformat(" ")
        return f"TIMESTAMP '{moment}Z'" if kind == "timestamp" else f"TIMESTAMP_NTZ '{moment}'"
    if kind == "date":
        return f"DATE '{(_EPOCH + datetime.timedelta(days=value)).date()}'"
    if kind == "boolean":
        return "true" if value else "false"
    if kind == "string":
        return quote_string(value)
    if kind == "binary":
        return f"X'{value.hex()}'"
    if kind == "decimal":
        return f"{Decimal(value.value):f}BD"
    if kind == "day_time_interval":
        return _interval_sql(value)
    if kind == "array":
        return _array_sql(literal)
    refuse(f"{kind} literals")
