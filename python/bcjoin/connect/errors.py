"""Errors as the client wants them, so that it raises Spark's own exception classes."""

import json
import re
from typing import NoReturn

import grpc
from google.protobuf import any_pb2
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status

from ..errors import Error, UsageError

ANALYSIS = "org.apache.spark.sql.AnalysisException"
UNSUPPORTED = "java.lang.UnsupportedOperationException"
ILLEGAL_ARGUMENT = "java.lang.IllegalArgumentException"
# By how a condition's name begins.
_CLASSES = {
    "org.apache.spark.sql.catalyst.parser.ParseException": ("PARSE_", "UNSUPPORTED_DATATYPE", "INVALID_TYPED_LITERAL"),
    "java.lang.ArithmeticException": (
        "DIVIDE_BY_ZERO",
        "REMAINDER_BY_ZERO",
        "ARITHMETIC_OVERFLOW",
        "BINARY_ARITHMETIC_OVERFLOW",
        "CAST_OVERFLOW",
        "NUMERIC_VALUE_OUT_OF_RANGE",
        "INTERVAL_ARITHMETIC",
        "INTERVAL_DIVIDED",
    ),
    "java.lang.NumberFormatException": ("CAST_INVALID_INPUT",),
    "java.time.DateTimeException": ("CANNOT_PARSE_TIME", "DATETIME_", "INVALID_TIMEZONE", "INVALID_FRACTION"),
    "java.lang.ArrayIndexOutOfBoundsException": ("INVALID_ARRAY_INDEX",),
    "org.apache.spark.SparkRuntimeException": (
        "USER_RAISED",
        "DUPLICATED_MAP_KEY",
        "NULL_MAP_KEY",
        "SCALAR_SUBQUERY_TOO",
    ),
    ANALYSIS: (
        "PATH_",
        "TABLE_OR_VIEW_",
        "TEMP_TABLE_OR_VIEW_",
        "SCHEMA_",
        "UNRESOLVED_",
        "INSERT_COLUMN",
        "LOCATION_",
        "COLUMN_ALREADY_EXISTS",
        "INCOMPATIBLE_DATA_FOR_TABLE",
        "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
    ),
}
_HINTS = {"PATH_ALREADY_EXISTS": 'Give the writer the mode "overwrite" or "append", or write to another place.'}


class SparkError(Exception):
    def __init__(self, message: str, condition: str, java_class: str) -> None:
        super().__init__(f"[{condition}] {message}" if condition else message)
        self.condition = condition
        self.java_class = java_class


def refuse(what: str) -> NoReturn:
    raise SparkError(f"bcjoin does not support {what}.", "UNSUPPORTED_OPERATION", UNSUPPORTED)


def fail_analysis(condition: str, message: str) -> NoReturn:
    raise SparkError(message, condition, ANALYSIS)


def _reworded(error: Error) -> str:
    """Without the SQL that the script's calls were translated to, and without hints for the command line."""
    place = "" if "`#" in error.place else error.place
    hint = _HINTS.get(error.condition, error.hint)
    return str(Error(error.message, "" if re.search(r"(^|\s)(-t|--overwrite)\b", hint) else hint, place=place))


def as_spark(error: Error, usual_class: str) -> SparkError:
    classes = [name for name, starts in _CLASSES.items() if error.condition.startswith(starts)]
    if error.condition == "CAST_INVALID_INPUT" and error.message.startswith(("not a valid DATE", "not a valid TIME")):
        classes = ["java.time.DateTimeException"]
    if isinstance(error, UsageError) and usual_class != ANALYSIS:
        usual_class = ILLEGAL_ARGUMENT
    return SparkError(_reworded(error), error.condition, classes[0] if classes else usual_class)


def status_of(error: Exception) -> grpc.Status:
    if isinstance(error, Error):
        error = as_spark(error, "org.apache.spark.SparkException")
    elif not isinstance(error, SparkError):
        error = SparkError(f"{type(error).__name__}: {error}", "INTERNAL_ERROR", "org.apache.spark.SparkException")
    assert isinstance(error, SparkError)
    metadata = {"classes": json.dumps([error.java_class])} | (
        {"errorClass": error.condition} if error.condition else {}
    )
    info = any_pb2.Any()
    info.Pack(error_details_pb2.ErrorInfo(reason=error.java_class, domain="org.apache.spark", metadata=metadata))
    return rpc_status.to_status(status_pb2.Status(code=code_pb2.INTERNAL, message=str(error)[:2000], details=[info]))
