"""DataFrameWriter."""

from typing import Any

from .errors import refuse
from .expressions import name_parts
from .plan import Plan

_MODES = ("error", "append", "overwrite", "error", "ignore")


def write(plan: Plan, request: Any) -> None:
    if request.HasField("bucket_by") or request.sort_column_names or request.clustering_columns:
        refuse("bucketBy, sortBy and clusterBy")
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
        format=request.source.lower() or None,
        mode=_MODES[request.mode],
        partition_by=list(request.partitioning_columns),
        options=options,
        table=".".join(name_parts(request.table.table_name)) if request.HasField("table") else None,
        inserts=request.table.save_method == request.table.TABLE_SAVE_METHOD_INSERT_INTO,
        spark_defaults=True,
        single_part=plan.n_files == 1,
    )
