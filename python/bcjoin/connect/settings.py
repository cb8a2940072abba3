"""spark.conf, over the session's settings."""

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
# What scripts print, or save in order to restore. Only the first means something here, and its own default is "auto".
_SPARK_DEFAULTS = {
    "spark.sql.autoBroadcastJoinThreshold": "10485760b",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "67108864b",
    "spark.sql.adaptive.coalescePartitions.enabled": "true",
    "spark.sql.adaptive.localShuffleReader.enabled": "true",
    "spark.sql.adaptive.skewJoin.enabled": "true",
    "spark.sql.adaptive.skewJoin.skewedPartitionFactor": "5.0",
    "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": "268435456b",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.cbo.enabled": "false",
    "spark.sql.files.maxPartitionBytes": "134217728b",
    "spark.sql.files.openCostInBytes": "4194304b",
    "spark.sql.join.preferSortMergeJoin": "true",
    "spark.sql.optimizer.dynamicPartitionPruning.enabled": "true",
    "spark.sql.parquet.mergeSchema": "false",
    "spark.sql.sources.bucketing.enabled": "true",
}


def _get(session: Session, key: str) -> "str | None":
    value = session.get(key)
    if value is None or value == "auto":  # scripts parse the threshold as a size
        return _CLIENT_DEFAULTS.get(key, _SPARK_DEFAULTS.get(key, value))
    return value


def _get_or(session: Session, pair: Any) -> "str | None":
    value = session.get(pair.key)
    return value if value not in (None, "auto") else pair.value if pair.HasField("value") else None


def _set(session: Session, key: str, value: "str | None") -> None:
    """A refusal stands even if the client asks for silence, since ignoring the setting would change answers."""
    on_warning = session.on_warning
    if key in _CLIENT_DEFAULTS:
        session.on_warning = lambda _: None  # they do something, though not in the library
    try:
        session.set(key, value)
    finally:
        session.on_warning = on_warning


def all_settings(session: Session) -> dict[str, str]:
    return dict(Plan(session.run("SET")[0]).rows())


def restore(session: Session, settings: dict[str, str]) -> None:
    session.run("RESET")
    for key, value in settings.items():
        if value != session.get(key):
            _set(session, key, value)


def _require(session: Session, key: str) -> str:
    value = _get(session, key)
    if value is None:
        raise SparkError(
            f'The setting "{key}" has no value.', "SQL_CONF_NOT_FOUND", "org.apache.spark.SparkNoSuchElementException"
        )
    return value


def configure(session: Session, initial: dict[str, str], operation: Any) -> "list[tuple[str, str | None]]":
    kind = operation.WhichOneof("op_type")
    request = getattr(operation, kind)
    if kind == "set":
        for pair in request.pairs:
            _set(session, pair.key, pair.value)
    elif kind == "unset":
        for key in request.keys:
            _set(session, key, initial.get(key) if key == "spark.sql.session.timeZone" else None)
    elif kind == "get":
        return [(key, _require(session, key)) for key in request.keys]
    elif kind == "get_option":
        return [(key, _get(session, key)) for key in request.keys]
    elif kind == "get_with_default":
        return [(pair.key, _get_or(session, pair)) for pair in request.pairs]
    elif kind == "get_all":
        pairs = all_settings(session).items()
        return [(key.removeprefix(request.prefix), value) for key, value in pairs if key.startswith(request.prefix)]
    elif kind == "is_modifiable":
        return [(key, "true") for key in request.keys]
    return []
