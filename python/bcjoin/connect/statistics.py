"""describe, summary and DataFrame.stat, as aggregates."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import types

from ..frame import Frame
from ..text import quote_name, quote_string
from .errors import ILLEGAL_ARGUMENT, SparkError
from .expressions import dotted_sql, names_sql
from .missing_values import Column, columns_named
from .plan import Plan

_FUNCTIONS = {
    "count": "count({column})",
    "count_distinct": "count(DISTINCT {column})",
    "approx_count_distinct": "approx_count_distinct({column})",
    "mean": "avg({number})",
    "stddev": "stddev({number})",
    "min": "min({column})",
    "max": "max({column})",
}


def _statistic(name: str, column: Column) -> str:
    number = f"TRY_CAST({column.sql} AS DOUBLE)" if isinstance(column.kind, types.StringType) else column.sql
    if name.lower() in _FUNCTIONS:
        return _FUNCTIONS[name.lower()].format(column=column.sql, number=number)
    try:
        return f"percentile_approx({number}, {float(name.removesuffix('%')) / 100}D)"
    except ValueError:
        raise SparkError(f"{name} is not a statistic.", "UNRECOGNIZED_STATISTIC", ILLEGAL_ARGUMENT) from None


def _summarize(plan: Plan, names: Sequence[str], statistics: Sequence[str]) -> Frame:
    columns = [c for c in columns_named(plan, names) if isinstance(c.kind, (types.NumericType, types.StringType))]
    rows = [
        f"struct({quote_string(name)}{''.join(f', CAST({_statistic(name, c)} AS STRING)' for c in columns)})"
        for name in statistics
    ]
    lines = plan.frame.aggregate(None, f"array({', '.join(rows)}) AS lines, count(*)").select("inline(lines)")
    return lines.name_columns(names_sql(["summary", *(column.name for column in columns)]))


def describe(plan: Plan, request: Any) -> Frame:
    return _summarize(plan, request.cols, ("count", "mean", "stddev", "min", "max"))


def summary(plan: Plan, request: Any) -> Frame:
    return _summarize(plan, (), request.statistics or ("count", "mean", "stddev", "min", "25%", "50%", "75%", "max"))


def _pair(request: Any) -> str:
    return ", ".join(f"coalesce(CAST({dotted_sql(name)} AS DOUBLE), 0)" for name in (request.col1, request.col2))


def cov(plan: Plan, request: Any) -> Frame:
    return plan.frame.aggregate(None, f"coalesce(covar_samp({_pair(request)}), 0) AS cov")


def corr(plan: Plan, request: Any) -> Frame:
    return plan.frame.aggregate(None, f"coalesce(corr({_pair(request)}), CAST('NaN' AS DOUBLE)) AS corr")


def approx_quantile(plan: Plan, request: Any) -> Frame:
    fractions = ", ".join(f"{fraction}D" for fraction in request.probabilities)
    quantiles = (
        f"coalesce(percentile_approx(nanvl(CAST({dotted_sql(name)} AS DOUBLE), NULL), array({fractions})), array())"
        for name in request.cols
    )
    return plan.frame.aggregate(None, f"array({', '.join(quantiles)}) AS approx_quantile")


def crosstab(plan: Plan, request: Any) -> Frame:
    first, second = (f"coalesce(CAST({dotted_sql(name)} AS STRING), 'null')" for name in (request.col1, request.col2))
    pairs = plan.frame.select(f"{first} AS line, {second} AS heading")
    headings = [row[0] for row in plan.derive(pairs.select("heading").drop_duplicates().order_by("heading")).rows()]
    counts = ", ".join(f"count_if(heading = {quote_string(text)}) AS {quote_name(text)}" for text in headings)
    return pairs.aggregate(f"line AS {quote_name(f'{request.col1}_{request.col2}')}", counts)


def freq_items(plan: Plan, request: Any) -> Frame:
    """Spark may add rarer items; these are exactly the frequent ones."""
    support = request.support if request.HasField("support") else 0.01
    lists = (
        f"(SELECT collect_list(item) FROM (SELECT {dotted_sql(name)} AS item FROM `#0` GROUP BY 1 HAVING count(*) >= "
        f"{support}D * (SELECT count(*) FROM `#0`))) AS {quote_name(f'{name}_freqItems')}"
        for name in request.cols
    )
    return plan.frame.session.sql(f"SELECT {', '.join(lists)}", [plan.frame])
