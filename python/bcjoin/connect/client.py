"""One client's requests, answered on the session's thread."""

from collections.abc import Generator, Iterator
from typing import Any

import pyarrow
from pyspark.sql.connect import proto
from pyspark.sql.connect.types import pyspark_types_to_proto_types
from pyspark.sql.connect.expressions import LiteralExpression
from pyspark.sql.types import StructType
from pyspark.version import __version__ as spark_version

from ..session import Session
from . import show
from .errors import refuse
from .plan import Plan
from .relations import Relations
from .types import schema_sql
from .writes import write

Analysis = proto.AnalyzePlanResponse
Result = proto.ExecutePlanResponse

_MAX_BATCH_BYTES = 32 << 20
_SHOWS = {"show_string": show.show_text, "html_string": show.show_html}
_EXPLAIN_MODES = {2: "extended", 4: "cost"}
_REFUSED_COMMANDS = {"register": "user-defined functions", "stream": "streaming", "merge": "MERGE", "v2": "writeTo"}


def _pieces(batch: pyarrow.RecordBatch) -> Iterator[pyarrow.RecordBatch]:
    if batch.nbytes <= _MAX_BATCH_BYTES or batch.num_rows == 1:
        yield batch
    else:
        yield from _pieces(batch.slice(0, batch.num_rows // 2))
        yield from _pieces(batch.slice(batch.num_rows // 2))


def _serialized(batch: pyarrow.RecordBatch) -> bytes:
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue().to_pybytes())


def _results(batch: pyarrow.RecordBatch) -> Iterator[Any]:
    for piece in _pieces(batch):
        yield Result(arrow_batch=Result.ArrowBatch(row_count=piece.num_rows, data=_serialized(piece)))


def _observations(plan: Plan) -> Iterator[Any]:
    """Each is a query of its own."""
    for below in plan.walk():
        if below.observation:
            name, frame = below.observation
            figures = below.derive(frame)
            values = [LiteralExpression._from_value(value).to_plan(None).literal for value in figures.rows()[0]]  # type: ignore[arg-type]
            yield Result(observed_metrics=[Result.ObservedMetrics(name=name, keys=figures.schema.names, values=values)])


class Client:
    def __init__(self, session: Session) -> None:
        self.relations = Relations(session)

    def execute(self, plan: Any) -> Generator[Any, None, None]:
        kind = "command" if plan.HasField("command") else plan.root.WhichOneof("rel_type")
        if kind == "command":
            yield from self._command(plan.command)
        elif kind in _SHOWS:
            request = getattr(plan.root, kind)
            shown = self.relations.translate(request.input)
            yield from _results(pyarrow.record_batch({kind: [_SHOWS[kind](shown, request)]}))
            yield from _observations(shown)
        elif kind == "catalog" and not plan.root.catalog.WhichOneof("cat_type").startswith("create_"):
            if plan.root.catalog.HasField("clear_cache"):
                self.relations.clear_cache()
            yield from _results(self.relations.catalog.answer(plan.root.catalog))
        else:
            root = self.relations.translate(plan.root)
            yield Result(schema=pyspark_types_to_proto_types(root.schema))
            for batch in root.batches():
                yield from _results(batch)
            yield from _observations(root)

    def _remote(self, plan: Plan) -> Any:
        return proto.CachedRemoteRelation(relation_id=self.relations.keep(plan))

    def _command(self, command: Any) -> Iterator[Any]:
        kind = command.WhichOneof("command_type")
        request = getattr(command, kind)
        if kind == "sql_command":
            plan = self.relations.translate(request.input)
            _ = plan.schema  # as in Spark, a mistake shows at once
            answer = proto.Relation(cached_remote_relation=self._remote(plan))
            yield Result(sql_command_result=Result.SqlCommandResult(relation=answer))
        elif kind == "create_dataframe_view":
            name = ("global_temp." if request.is_global else "") + request.name
            self.relations.catalog.create_view(name, self.relations.translate(request.input), request.replace)
        elif kind == "write_operation":
            plan = self.relations.translate(request.input)
            observed = list(_observations(plan))  # first, as the write may change what they read
            write(plan, request)
            yield from observed
        elif kind == "checkpoint_command":
            source = self.relations.translate(request.relation)
            plan = Plan(source.ready().select("*").checkpoint())
            plan.metadata = source.metadata
            yield Result(checkpoint_command_result=proto.CheckpointCommandResult(relation=self._remote(plan)))
        elif kind == "remove_cached_remote_relation_command":
            self.relations.forget(request.relation.relation_id)
        else:
            refuse(next((what for word, what in _REFUSED_COMMANDS.items() if word in kind), kind))

    def analyze(self, call: Any) -> Any:
        kind = call.WhichOneof("analyze")
        request = getattr(call, kind)
        if kind == "spark_version":
            return Analysis(spark_version=Analysis.SparkVersion(version=spark_version))
        if kind == "ddl_parse":
            parsed = pyspark_types_to_proto_types(self.relations.parse_type(request.ddl_string))
            return Analysis(ddl_parse=Analysis.DDLParse(parsed=parsed))
        if kind == "json_to_ddl":
            schema = self.relations.parse_type(request.json_string)
            assert isinstance(schema, StructType)
            return Analysis(json_to_ddl=Analysis.JsonToDDL(ddl_string=schema_sql(schema)))
        if kind in ("persist", "unpersist", "get_storage_level"):
            return self._caching(kind, self.relations.translate(request.relation), request)
        if kind not in ("schema", "explain", "tree_string", "is_streaming", "is_local"):
            refuse(f"DataFrame's {kind}")
        plan = self.relations.translate(request.plan.root)
        if kind == "explain":
            text = plan.ready().explain(_EXPLAIN_MODES.get(request.explain_mode))
            return Analysis(explain=Analysis.Explain(explain_string=text))
        if kind == "tree_string":
            text = plan.schema.treeString(request.level) if request.HasField("level") else plan.schema.treeString()
            return Analysis(tree_string=Analysis.TreeString(tree_string=text))
        if kind == "is_local":
            _ = plan.schema  # the client asks this to have a column's name checked
            is_local = request.plan.root.WhichOneof("rel_type") in ("local_relation", "cached_remote_relation")
            return Analysis(is_local=Analysis.IsLocal(is_local=is_local))
        if kind == "is_streaming":
            return Analysis(is_streaming=Analysis.IsStreaming(is_streaming=False))
        return Analysis(schema=Analysis.Schema(schema=pyspark_types_to_proto_types(plan.schema)))

    def _caching(self, kind: str, plan: Plan, request: Any) -> Any:
        if kind == "unpersist":
            plan.unpersist()
            return Analysis(unpersist=Analysis.Unpersist())
        if kind == "persist":
            plan.storage_level = request.storage_level if plan.storage_level is None else plan.storage_level
            return Analysis(persist=Analysis.Persist())
        level = proto.StorageLevel(replication=1) if plan.storage_level is None else plan.storage_level
        return Analysis(get_storage_level=Analysis.GetStorageLevel(storage_level=level))
