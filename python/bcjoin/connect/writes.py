"""DataFrameWriter."""

from typing import Any

from .errors import fail_analysis, refuse
from .expressions import name_parts, names_sql
from .plan import Plan

_MODES = ("error", "append", "overwrite", "error", "ignore")


def format_named(source: str) -> str:
    """Older scripts name a format by its package, such as com.databricks.spark.csv."""
    return source.lower().removeprefix("com.databricks.spark.").removeprefix("org.apache.spark.sql.")


def _check_layout(plan: Plan, request: Any) -> None:
    """Buckets and clustering only spare Spark a shuffle, and change no row. They are checked, and left out."""
    names = [*request.bucket_by.bucket_column_names, *request.sort_column_names, *request.clustering_columns]
    if request.HasField("bucket_by") and not request.HasField("table"):
        fail_analysis("", "bucketBy needs saveAsTable.")
    if names:
        _ = plan.derive(plan.frame.select(names_sql(names))).schema


def write(plan: Plan, request: Any) -> None:
    _check_layout(plan, request)
    options = {key: value for key, value in request.options.items() if key.lower() != "path"}
    paths = [request.path] * request.HasField("path") + [v for key, v in request.options.items() if key not in options]
    frame = plan.ready()
    if request.source.lower() == "noop":
        frame.explain("analyze")
        return
    if not paths and not request.HasField("table"):
        refuse(f"writing {request.source} without a path")
    frame.write(
        paths[0] if paths else None,
        format=format_named(request.source) or None,
        mode=_MODES[request.mode],
        partition_by=list(request.partitioning_columns),
        options=options,
        table=".".join(name_parts(request.table.table_name)) if request.HasField("table") else None,
        inserts=request.table.save_method == request.table.TABLE_SAVE_METHOD_INSERT_INTO,
        spark_defaults=True,
        single_part=plan.n_files == 1,
    )
