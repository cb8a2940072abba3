"""A relation once it has been translated."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from ..errors import Error
from ..frame import Frame
from .errors import ANALYSIS, as_spark

ROW = "`#row`"


def numbered(frame: Frame) -> Frame:
    """With the column ROW, which rises along the input."""
    return frame.with_columns(f"monotonically_increasing_id() AS {ROW}")


class Plan:
    def __init__(self, frame: Frame, inputs: Sequence["Plan"] = ()) -> None:
        self.frame = frame
        self.inputs = inputs
        self.n_files: int | None = None  # that coalesce or repartition asks a write for
        self.follows_input = (
            False  # Spark gives its rows in the order of the files or the local table that they are from
        )
        self.storage_level: Any = None  # set while it is to be cached
        self.is_cached = False
        self.metadata: dict[str, Any] = {}  # of the columns that have some, by their names in lower case
        self.observation: tuple[str, Frame] | None = None  # a name, and aggregates to report after each action

    @functools.cached_property
    def schema(self) -> StructType:
        try:
            schema = StructType.fromJson(self.frame.schema())
        except Error as error:
            raise as_spark(error, ANALYSIS) from None
        for field in schema:
            field.metadata = self.metadata.get(field.name.lower(), {})
        return schema

    def walk(self, enters: Callable[["Plan"], bool] = lambda _: True) -> Iterator["Plan"]:
        """Each once, and after its inputs, if the walk `enters` those."""
        seen, stack = {id(self)}, [(self, iter(self.inputs if enters(self) else ()))]
        while stack:
            plan = next(stack[-1][1], None)
            if plan is None:
                yield stack.pop()[0]
            elif id(plan) not in seen:
                seen.add(id(plan))
                stack.append((plan, iter(plan.inputs if enters(plan) else ())))

    def ready(self) -> Frame:
        """For an action. As in Spark, a frame is cached when it is first needed."""
        _ = self.schema  # a mistake in the plan is an AnalysisException, whatever the action
        for plan in self.walk(lambda plan: not plan.is_cached):
            if plan.storage_level is not None and not plan.is_cached:
                plan.frame.cache()
                plan.is_cached = True
        return self.frame

    def unpersist(self) -> None:
        if self.is_cached:
            self.frame.unpersist()
        self.storage_level, self.is_cached = None, False

    def derive(self, frame: Frame) -> "Plan":
        return Plan(frame, [self])

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        """In the Arrow types that Spark would send. There is at least one."""
        wanted = to_arrow_schema(self.schema)
        loose = pyarrow.schema(field.with_nullable(True) for field in wanted)
        is_empty, frame = True, self.ready()
        if self.follows_input:
            frame = numbered(frame).order_by(ROW).drop(names=ROW)
        for batch in pyarrow.RecordBatchReader.from_stream(frame.collect()):
            is_empty = False
            columns = [column.cast(field.type, safe=False) for column, field in zip(batch.columns, loose)]
            yield pyarrow.RecordBatch.from_arrays(columns, schema=loose) if columns else batch
        if is_empty:
            yield pyarrow.RecordBatch.from_arrays([pyarrow.array([], field.type) for field in loose], schema=loose)

    def rows(self) -> list[tuple[Any, ...]]:
        return [row for batch in self.batches() for row in zip(*(column.to_pylist() for column in batch.columns))]
