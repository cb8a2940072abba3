"""Connect's relations as frames. Each is translated once, and then found by its plan id."""

import itertools
import math
import random
import re
import uuid
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow
from pyspark.sql import types
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from ..errors import Error
from ..frame import Frame
from ..session import Session
from ..text import quote_name, quote_string
from . import metadata, missing_values, statistics
from .catalog import Catalog
from .errors import ANALYSIS, SparkError, as_spark, fail_analysis, refuse
from .expressions import Expressions, dotted_sql, names_sql
from .plan import ROW, Plan, numbered
from .types import literal_sql, schema_sql, type_sql
from .writes import format_named

_PLANS_KEPT = 4096
_MAX_PIVOT_VALUES = 10000
_JOIN_TYPES = ("inner", "inner", "full", "left", "right", "anti", "semi", "cross")
_SET_OPERATORS = ("", "INTERSECT", "UNION", "EXCEPT")
_PARTITIONING_HINTS = ("coalesce", "repartition", "repartition_by_range", "rebalance")
_SOURCES = ("read", "range", "local_relation", "chunked_cached_local_relation")
_ROW_BY_ROW = """project filter with_columns with_columns_renamed drop to_df subquery_alias hint fill_na drop_na replace
    collect_metrics""".split()
_ENCLOSED = re.compile(r"`[^`]*`|'[^']*'|\([^()]*\)|<[^<>]*>")
_STATEMENT = re.compile(r"\s*(CREATE|INSERT|CACHE|DROP|EXPLAIN|DESC|SHOW)", re.IGNORECASE)
_SETTING = re.compile(r"\s*SET\s+([\w.:]+)\s*=", re.IGNORECASE)
_OVER_ONE_INPUT: dict[str, Callable[[Plan, Any], Frame]] = {
    "fill_na": missing_values.fill,
    "drop_na": missing_values.drop,
    "replace": missing_values.replace,
    "describe": statistics.describe,
    "summary": statistics.summary,
    "cov": statistics.cov,
    "corr": statistics.corr,
    "approx_quantile": statistics.approx_quantile,
    "crosstab": statistics.crosstab,
    "freq_items": statistics.freq_items,
}
_REFUSED = {
    "map_partitions": "user-defined functions",
    "group_map": "user-defined functions",
    "co_group_map": "user-defined functions",
    "common_inline_user_defined_table_function": "user-defined table functions",
    "common_inline_user_defined_data_source": "user-defined data sources",
    "apply_in_pandas_with_state": "streaming",
    "with_watermark": "streaming",
    "ml_relation": "machine learning",
}


class Relations:
    """What one client has made."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.artifacts: dict[str, bytes] = {}  # large local tables, by their hashes
        self.remote: dict[str, Plan] = {}  # the answers of spark.sql, and checkpoints
        self.catalog = Catalog(session)
        self._plans: OrderedDict[int, Plan] = OrderedDict()

    def translate(self, relation: Any) -> Plan:
        id = relation.common.plan_id if relation.common.HasField("plan_id") else None
        if id is not None and id in self._plans:
            self._plans.move_to_end(id)
            return self._plans[id]
        try:
            plan = _Translation(self).run(relation)
        except Error as error:
            raise as_spark(error, ANALYSIS) from None
        if id is not None:
            plan.frame = plan.frame.identify(id + 1)
            self._plans[id] = plan
            self._forget_oldest()
        return plan

    def find(self, id: int) -> Plan:
        return self._plans[id]

    def _forget_oldest(self) -> None:
        id = next(iter(self._plans))
        if len(self._plans) > _PLANS_KEPT and self._plans[id].storage_level is None:
            del self._plans[id]
        elif len(self._plans) > _PLANS_KEPT:
            self._plans.move_to_end(id)

    def forget(self, id: "int | str") -> None:
        if isinstance(id, str):
            self.remote.pop(id, None)
        else:
            self._plans.pop(id, None)

    def keep(self, plan: Plan) -> str:
        name = str(uuid.uuid4())
        self.remote[name] = plan
        return name

    def clear_cache(self) -> None:
        for plan in (*self._plans.values(), *self.catalog.views.values()):
            plan.unpersist()

    def parse_type(self, text: str) -> types.DataType:
        """A list of columns, or one type."""
        if text.lstrip().startswith("{"):
            return types._parse_datatype_json_string(text)
        try:
            return Plan(self.session.sql(f"SELECT CAST(NULL AS {text})")).schema[0].dataType
        except SparkError:
            columns = Plan(self.session.sql(f"SELECT CAST(NULL AS STRUCT<{text}>)")).schema[0].dataType
        assert isinstance(columns, types.StructType)
        while (outline := _ENCLOSED.sub("", text)) != text:
            text = outline
        for field, declaration in zip(columns, text.upper().split(",")):
            field.nullable = not re.search(r"\bNOT\s+NULL\b", declaration)
        return columns


class _Translation:
    """Of one relation. Its methods are named after the kinds."""

    def __init__(self, relations: Relations) -> None:
        self.relations = relations
        self.session = relations.session
        self.inputs: list[Plan] = []
        self.n_files: int | None = None
        self.declared: types.DataType | None = None  # the schema that came with the relation
        self.sql = Expressions(self._table_of, lambda: self.inputs[0].schema.names)
        self._has_subquery = False

    def run(self, relation: Any) -> Plan:
        kind = relation.WhichOneof("rel_type")
        request = getattr(relation, kind)
        for side in ("input", "left", "right", "left_input", "right_input"):
            if side in request.DESCRIPTOR.fields_by_name and request.HasField(side):
                self.inputs.append(self.relations.translate(getattr(request, side)))
        if kind in _OVER_ONE_INPUT:
            frame = _OVER_ONE_INPUT[kind](self.inputs[0], request)
        elif translate := getattr(self, f"translate_{kind}", None):
            frame = translate(request)
        else:
            refuse(_REFUSED.get(kind, f"the {kind} relation"))
        plan = Plan(frame, self.inputs)
        if self.inputs and kind in (*_ROW_BY_ROW, "sort", "limit"):
            plan.n_files = self.inputs[0].n_files
        plan.n_files = self.n_files or plan.n_files
        plan.follows_input = self.inputs[0].follows_input if self.inputs else kind in _SOURCES
        plan.follows_input &= kind in (*_SOURCES, *_ROW_BY_ROW, "join")
        plan.metadata = metadata.of_relation(kind, request, self.inputs, self.declared)
        if kind.endswith("local_relation") and self._is_as_declared():
            plan.schema = self.declared  # type: ignore[assignment]
        if kind == "collect_metrics":
            plan.observation = request.name, frame.aggregate(None, self.sql.items(request.metrics))
        return plan

    def _is_as_declared(self) -> bool:
        """Only the declaration knows which nested values are never NULL. But the engine has no CHAR, nor collations."""
        return self.declared is not None and not re.search("char|collate", self.declared.simpleString())

    @property
    def frame(self) -> Frame:
        return self.inputs[0].frame

    def _table_of(self, id: int) -> str:
        self.inputs.append(self.relations.find(id))
        self._has_subquery = True
        return f"`#{len(self.inputs) - 1}`"

    def _query(self, text: str) -> Frame:
        return self.session.sql(text, [plan.frame for plan in self.inputs])

    def _without_columns(self, n_rows: int) -> Frame:
        return self.session.sql(f"SELECT * FROM range({n_rows})").drop(names="id")

    # Leaves

    def translate_range(self, request: Any) -> Frame:
        return self.session.sql(f"SELECT * FROM range({request.start}, {request.end}, {request.step})")

    def _local_table(self, streams: Sequence[bytes], schema_text: str) -> Frame:
        schema = self.relations.parse_type(schema_text) if schema_text else None
        if schema is not None and not isinstance(schema, types.StructType):
            schema = types.StructType().add("value", schema)
        self.declared = schema
        if not streams:
            assert schema is not None
            names = [f"c{i}" for i in range(len(schema))]
            table = pyarrow.table({name: pyarrow.nulls(0) for name in names})
        else:
            table = pyarrow.concat_tables(pyarrow.ipc.open_stream(stream).read_all() for stream in streams)
            names = [f"c{i}" for i in range(table.num_columns)]
        if not names:
            return self._without_columns(table.num_rows)
        frame = self.session.from_arrow(table.rename_columns(names))
        if schema is None:
            return frame.name_columns(names_sql(table.column_names), [not field.nullable for field in table.schema])
        typed = frame.select(
            ", ".join(f"CAST({name} AS {type_sql(field.dataType)})" for name, field in zip(names, schema))
        )
        return typed.name_columns(names_sql(schema.names), [not field.nullable for field in schema])

    def translate_local_relation(self, request: Any) -> Frame:
        return self._local_table([request.data] if request.HasField("data") else [], request.schema)

    def translate_chunked_cached_local_relation(self, request: Any) -> Frame:
        artifacts = self.relations.artifacts
        schema = artifacts[request.schemaHash].decode() if request.HasField("schemaHash") else ""
        return self._local_table([artifacts[hash] for hash in request.dataHashes], schema)

    def translate_cached_remote_relation(self, request: Any) -> Frame:
        self.inputs.append(self.relations.remote[request.relation_id])
        return self.frame

    def translate_read(self, request: Any) -> Frame:
        if request.is_streaming:
            refuse("streaming")
        if request.HasField("named_table"):
            name = request.named_table.unparsed_identifier
            self.inputs += self.relations.catalog.view_plans(name)
            return self.session.sql(f"TABLE {dotted_sql(name)}").pin_views()
        source = request.data_source
        options = dict(source.options)
        paths = list(source.paths) or [options.pop(key) for key in list(options) if key.lower() == "path"]
        format = format_named(source.format) or self.session.get("spark.sql.sources.default") or ""
        if not paths:
            refuse(f"reading {format} without a path")
        schema = self.relations.parse_type(source.schema) if source.schema else None
        self.declared = schema
        if isinstance(schema, types.StructType):
            options["schema"] = schema_sql(schema)
            given = {key.lower(): value for key, value in options.items()}
            if "mode" not in given and given.get("columnnameofcorruptrecord", "_corrupt_record") in schema.names:
                options["mode"] = "PERMISSIVE"  # the script has made a place for malformed rows, so none is lost
        frames = [self.session.read_as_spark(format, path, options) for path in paths]
        while len(frames) > 1:
            frames = [a.union_by_name(b, True) if b else a for a, b in itertools.zip_longest(frames[::2], frames[1::2])]
        return frames[0]

    def translate_sql(self, request: Any) -> Frame:
        self.inputs += self.relations.catalog.view_plans(request.query)
        named = [f"{literal_sql(value)} AS {quote_name(name)}" for name, value in request.args.items()]
        named += [f"{self.sql.value(value)} AS {quote_name(name)}" for name, value in request.named_arguments.items()]
        values = named + list(map(literal_sql, request.pos_args)) + list(map(self.sql.value, request.pos_arguments))
        if values and _STATEMENT.match(request.query):
            refuse("parameters in statements other than queries")
        if values:
            return self.session.sql(request.query).with_parameters(", ".join(values)).pin_views()
        self.relations.catalog.prepare_for(request.query)
        answers = self.session.run(request.query)
        if not answers and (setting := _SETTING.match(request.query)):
            answers = self.session.run(f"SET {setting[1]}")  # Spark answers with the key and its value
        return answers[-1] if answers else self._without_columns(0)

    def translate_with_relations(self, request: Any) -> Frame:
        """The references are subqueries, or for spark.sql the frames that it names."""
        plans = [self.relations.translate(reference) for reference in request.references]
        names = [reference.subquery_alias.alias for reference in request.references if request.root.HasField("sql")]
        for name, plan in zip(names, plans):
            self.relations.catalog.create_view(quote_name(name), plan, True)
        try:
            self.inputs.append(self.relations.translate(request.root))
        finally:
            for name in names:
                self.relations.catalog.drop_view(quote_name(name))
        return self.frame

    def translate_unresolved_table_valued_function(self, request: Any) -> Frame:
        return self.session.sql(f"SELECT * FROM {request.function_name}({self.sql.values(request.arguments)})")

    def translate_catalog(self, request: Any) -> Frame:
        """The one call whose answer a script goes on to use as a frame."""
        return self.relations.catalog.create_table(request)

    # Columns

    def translate_project(self, request: Any) -> Frame:
        has_input = bool(self.inputs)
        items = self.sql.items(request.expressions)
        if not items:
            return self.frame.drop(names=names_sql(self.inputs[0].schema.names))
        if has_input and not self._has_subquery:
            return self.frame.select(items)
        return self._query(f"SELECT {items}{' FROM `#0`' if has_input else ''}")

    def translate_with_columns(self, request: Any) -> Frame:
        values = {alias.name[0]: self.sql.value(alias.expr) for alias in request.aliases}
        items = [f"{value} AS {quote_name(name)}" for name, value in values.items()]
        if not self._has_subquery:
            return self.frame.with_columns(", ".join(items)) if items else self.frame
        spare = [f"#value {i}" for i in range(len(values))]
        added = self._query(
            f"SELECT *, {', '.join(f'{v} AS {quote_name(s)}' for v, s in zip(values.values(), spare))} FROM `#0`"
        )
        placed = added.with_columns(
            ", ".join(f"{quote_name(s)} AS {quote_name(name)}" for s, name in zip(spare, values))
        )
        return placed.drop(names=names_sql(spare))

    def translate_drop(self, request: Any) -> Frame:
        return self.frame.drop(self.sql.values(request.columns), names=names_sql(request.column_names))

    def translate_with_columns_renamed(self, request: Any) -> Frame:
        frame = self.frame
        for pair in request.renames:
            frame = frame.rename(f"{quote_name(pair.col_name)} AS {quote_name(pair.new_col_name)}")
        return frame

    def translate_to_df(self, request: Any) -> Frame:
        return self.frame.name_columns(names_sql(request.column_names))

    def translate_to_schema(self, request: Any) -> Frame:
        schema = proto_schema_to_pyspark_data_type(request.schema)
        assert isinstance(schema, types.StructType)
        self.declared = schema
        return _conform(self.inputs[0], schema)

    def translate_subquery_alias(self, request: Any) -> Frame:
        return self.frame.alias(request.alias)

    def translate_unpivot(self, request: Any) -> Frame:
        columns = self.sql.items(request.values.values) if request.HasField("values") else None
        if columns == "":
            fail_analysis("UNPIVOT_REQUIRES_VALUE_COLUMNS", "unpivot needs at least one value column.")
        names = names_sql([request.variable_column_name, request.value_column_name])
        return self.frame.unpivot(self.sql.items(request.ids), columns, names)

    # Rows

    def translate_filter(self, request: Any) -> Frame:
        condition = self.sql.value(request.condition)
        return (
            self._query(f"SELECT * FROM `#0` WHERE {condition}") if self._has_subquery else self.frame.filter(condition)
        )

    def translate_sort(self, request: Any) -> Frame:
        keys = self.sql.sort_keys(request.order)
        return self.frame.order_by(keys) if request.is_global else self._query(f"SELECT * FROM `#0` SORT BY {keys}")

    def translate_limit(self, request: Any) -> Frame:
        if request.limit < 0:
            fail_analysis("INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE", "A limit cannot be negative.")
        return self.frame.limit(request.limit)

    def translate_offset(self, request: Any) -> Frame:
        return self._query(f"SELECT * FROM `#0` OFFSET {request.offset}")

    def translate_tail(self, request: Any) -> Frame:
        return numbered(self.frame).order_by(f"{ROW} DESC").limit(request.limit).order_by(ROW).drop(names=ROW)

    def translate_deduplicate(self, request: Any) -> Frame:
        if request.within_watermark:
            refuse("streaming")
        if request.all_columns_as_keys or request.column_names:
            return self.frame.drop_duplicates(names_sql(request.column_names))
        return self.frame.limit(1)

    def translate_sample(self, request: Any) -> Frame:
        seed = request.seed if request.HasField("seed") else random.getrandbits(62)
        drawn = self.frame.with_columns(f"rand({seed}L) AS `#draw`")
        if request.with_replacement:
            steps = ", ".join(f"{step!r}D" for step in _poisson_steps(request.upper_bound - request.lower_bound))
            drawn = drawn.with_columns(f"explode(filter(array({steps}), step -> step <= `#draw`)) AS `#draw`")
        else:
            drawn = drawn.filter(f"`#draw` >= {request.lower_bound}D AND `#draw` < {request.upper_bound}D")
        return drawn.drop(names="`#draw`")

    def translate_collect_metrics(self, _: Any) -> Frame:
        return self.frame

    def translate_sample_by(self, request: Any) -> Frame:
        key, seed = self.sql.value(request.col), request.seed if request.HasField("seed") else random.getrandbits(62)
        shares = " ".join(
            f"WHEN {key} <=> {literal_sql(part.stratum)} THEN {part.fraction}D" for part in request.fractions
        )
        return self.frame.filter(f"rand({seed}L) < CASE {shares} ELSE 0 END" if shares else "false")

    def translate_repartition(self, request: Any) -> Frame:
        """Work is divided automatically, so only a later write takes note."""
        self.n_files = request.num_partitions
        return self.frame

    translate_repartition_by_expression = translate_repartition

    def translate_hint(self, request: Any) -> Frame:
        if request.name.lower() not in _PARTITIONING_HINTS:
            return self.frame.hint(request.name)
        self.n_files = request.parameters[0].literal.integer if request.parameters else None
        return self.frame

    def translate_aggregate(self, request: Any) -> Frame:
        keys, aggregates = self.sql.items(request.grouping_expressions), self.sql.items(request.aggregate_expressions)
        if request.group_type == request.GROUP_TYPE_PIVOT:
            column = self.sql.value(request.pivot.col)
            values = ", ".join(map(literal_sql, request.pivot.values)) or self._pivot_values(column)
            return self.frame.pivot(keys, column, values, aggregates)
        if request.group_type == request.GROUP_TYPE_GROUPBY and not self._has_subquery:
            return self.frame.aggregate(keys, aggregates)
        groups = self.sql.values(request.grouping_expressions)
        if request.group_type == request.GROUP_TYPE_GROUPING_SETS:
            sets = ", ".join(f"({self.sql.values(one.grouping_set)})" for one in request.grouping_sets)
            groups = f"{groups} GROUPING SETS ({sets})"
        elif request.group_type != request.GROUP_TYPE_GROUPBY and groups:
            groups = f"{'CUBE' if request.group_type == request.GROUP_TYPE_CUBE else 'ROLLUP'} ({groups})"
        items = ", ".join(filter(None, (keys, aggregates)))
        return self._query(f"SELECT {items} FROM `#0`{f' GROUP BY {groups}' if groups else ''}")

    def _pivot_values(self, column: str) -> str:
        distinct = (
            self.frame.select(f"{column} AS value").drop_duplicates().order_by("value").limit(_MAX_PIVOT_VALUES + 1)
        )
        texts = [row[0] for row in self.inputs[0].derive(distinct.select("CAST(value AS STRING)")).rows()]
        if len(texts) > _MAX_PIVOT_VALUES:
            fail_analysis("", f"The pivot column has more than {_MAX_PIVOT_VALUES} values. List those that you want.")
        kind = type_sql(self.inputs[0].derive(distinct).schema[0].dataType)
        values = [("NULL", "null") if text is None else (quote_string(text), text) for text in texts]
        return ", ".join(f"CAST({value} AS {kind}) AS {quote_name(name)}" for value, name in values)

    # Two inputs

    def translate_join(self, request: Any) -> Frame:
        left, right, how = self.frame, self.inputs[1].frame, _JOIN_TYPES[request.join_type]
        if request.using_columns:
            return left.join(right, how=how, using=names_sql(request.using_columns))
        condition = self.sql.value(request.join_condition) if request.HasField("join_condition") else None
        if self._has_subquery:
            return self._query(f"SELECT * FROM `#0` {how} JOIN `#1` ON {condition}")
        return left.join(right, condition, how)

    def translate_lateral_join(self, request: Any) -> Frame:
        condition = f" ON {self.sql.value(request.join_condition)}" if request.HasField("join_condition") else ""
        alias = quote_name(request.right.subquery_alias.alias) if request.right.HasField("subquery_alias") else ""
        how = _JOIN_TYPES[request.join_type]
        return self._query(f"SELECT * FROM `#0` {how} JOIN LATERAL (SELECT * FROM `#1`) {alias}{condition}")

    def translate_set_op(self, request: Any) -> Frame:
        if request.by_name:
            return self.frame.union_by_name(self.inputs[1].frame, request.allow_missing_columns)
        return self._query(
            f"TABLE `#0` {_SET_OPERATORS[request.set_op_type]}{' ALL' if request.is_all else ''} TABLE `#1`"
        )


def _poisson_steps(mean: float) -> list[float]:
    """The distribution function. The number of its steps below a uniform draw is how often a row is taken."""
    if mean <= 0:
        return [1.0]
    counts = range(int(mean + 8 * math.sqrt(mean)) + 12)
    return list(itertools.accumulate(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in counts))


def _conform(plan: Plan, schema: types.StructType) -> Frame:
    """The schema's columns, found by name. One that is missing is NULL."""
    present = {name.lower() for name in plan.schema.names}
    values = [quote_name(field.name) if field.name.lower() in present else "NULL" for field in schema]
    items = [f"CAST({value} AS {type_sql(f.dataType)}) AS {quote_name(f.name)}" for value, f in zip(values, schema)]
    return plan.frame.select(", ".join(items))
