"""spark.conf, over the session's settings."""

import warnings
from typing import Any

from ..session import Session
from .errors import SparkError
from .plan import Plan

# What the client reads before it sends anything. A local table over the first size is sent once, as an artifact.
_CLIENT_DEFAULTS = {
    "spark.sql.session.localRelationCacheThreshold": str(2**20),
    "spark.sql.session.localRelationChunkSizeRows": "1000000",
    "spark.sql.session.localRelationChunkSizeBytes": str(2**26),
    "spark.sql.session.localRelationBatchOfChunksSizeBytes": str(2**28),
    "spark.sql.session.localRelationSizeLimit": str(2**62),
    "spark.connect.session.planCompression.threshold": "-1",
    "spark.connect.session.planCompression.defaultAlgorithm": "NONE",
    "spark.sql.repl.eagerEval.enabled": "false",
    "spark.sql.repl.eagerEval.maxNumRows": "20",
    "spark.sql.repl.eagerEval.truncate": "20",
    "spark.sql.connect.serverStacktrace.enabled": "false",
    "spark.sql.pyspark.jvmStacktrace.enabled": "false",
    "spark.sql.pyspark.inferNestedDictAsStruct.enabled": "false",
    "spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled": "false",
    "spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled": "false",
    "spark.sql.execution.pandas.convertToArrowArraySafely": "false",
    "spark.sql.execution.pandas.inferPandasDictAsMap": "false",
    "spark.sql.execution.pandas.structHandlingMode": "legacy",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.execution.arrow.pyspark.enabled": "false",
    "spark.sql.execution.arrow.pyspark.selfDestruct.enabled": "false",
    "spark.sql.execution.pythonUDF.arrow.enabled": "false",
    "spark.sql.execution.pyspark.binaryAsBytes": "true",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.shuffle.partitions": "200",
    "spark.app.name": "bcjoin",
    "spark.master": "bcjoin",
}


def _get(session: Session, key: str) -> "str | None":
    value = session.get(key)
    return _CLIENT_DEFAULTS.get(key) if value is None else value


def _require(session: Session, key: str) -> str:
    value = _get(session, key)
    if value is None:
        raise SparkError(f'The setting "{key}" has no value.', "SQL_CONF_NOT_FOUND", "java.util.NoSuchElementException")
    return value


def configure(session: Session, operation: Any) -> "list[tuple[str, str | None]]":
    kind = operation.WhichOneof("op_type")
    request = getattr(operation, kind)
    if kind == "set":
        for pair in request.pairs:
            with warnings.catch_warnings():
                if pair.key in _CLIENT_DEFAULTS:
                    warnings.simplefilter("ignore")  # they do something, though not in the library
                session.set(
                    pair.key, pair.value
                )  # even when asked to be silent: a refused setting would change answers
    elif kind == "unset":
        for key in request.keys:
            session.set(key, None)
    elif kind == "get":
        return [(key, _require(session, key)) for key in request.keys]
    elif kind == "get_option":
        return [(key, _get(session, key)) for key in request.keys]
    elif kind == "get_with_default":
        return [(p.key, session.get(p.key) or (p.value if p.HasField("value") else None)) for p in request.pairs]
    elif kind == "get_all":
        pairs = Plan(session.run("SET")[0]).rows()
        return [(key.removeprefix(request.prefix), value) for key, value in pairs if key.startswith(request.prefix)]
    elif kind == "is_modifiable":
        return [(key, "true") for key in request.keys]
    return []
