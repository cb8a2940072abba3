"""Connect's expressions as SQL, in which `#7`.name is a column of the relation with that plan id."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..text import quote_name, quote_string
from .errors import refuse
from .types import literal_sql, proto_type_sql

_INFIX = {"==": "=", "!=": "<>"} | {name: name for name in "= <=> < <= > >= + - * / % & | ^ and or".split()}
_POSTFIX = {"isnull": "IS NULL", "isnotnull": "IS NOT NULL"}
_PREFIX = {"not": "NOT", "!": "NOT", "~": "~"}
_UNIT_FIRST = {"timestampdiff", "timestampadd"}
_ALIAS = re.compile(r"\sAS\s+(?:\w+|`(?:[^`]|``)*`)\s*$", re.IGNORECASE)  # which means nothing within an expression
_NAME_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")


def name_parts(name: str) -> list[str]:
    """Dots separate the parts, except within backquotes."""
    return [bare or quoted.replace("``", "`") for quoted, bare in _NAME_PART.findall(name)] or [name]


def dotted_sql(name: str) -> str:
    return ".".join(map(quote_name, name_parts(name)))


def names_sql(names: Iterable[str]) -> str:
    return ", ".join(map(quote_name, names))


def position_sql(position: int) -> str:
    return f"`#@{position}`"


class Expressions:
    """`table_of` gives a subquery's table, and `columns` the input's names."""

    def __init__(self, table_of: Callable[[int], str], columns: Callable[[], list[str]]) -> None:
        self._table_of = table_of
        self._columns = columns

    def items(self, expressions: Iterable[Any]) -> str:
        """A select list."""
        return ", ".join(filter(None, map(self.item, expressions)))

    def item(self, expression: Any) -> str:
        kind = expression.WhichOneof("expr_type")
        if kind == "alias":
            names = expression.alias.name
            label = names_sql(names) if len(names) == 1 else f"({names_sql(names)})"
            return f"{self.value(expression.alias.expr)} AS {label}"
        if kind == "expression_string":
            return _ending_comments(expression.expression_string.expression)
        return self.value(expression)

    def values(self, expressions: Iterable[Any]) -> str:
        return ", ".join(map(self.value, expressions))

    def value(self, expression: Any) -> str:
        kind = expression.WhichOneof("expr_type")
        translate = getattr(self, f"_{kind}", None)
        if not translate:
            refuse("user-defined functions" if "user_defined" in kind else f"{kind.replace('_', ' ')} expressions")
        return str(translate(getattr(expression, kind)))

    def sort_keys(self, orders: Iterable[Any]) -> str:
        return ", ".join(map(self._sort_order, orders))

    def _literal(self, literal: Any) -> str:
        return literal_sql(literal)

    def _qualifier(self, message: Any) -> str:
        return f"`#{message.plan_id + 1}`." if message.HasField("plan_id") else ""

    def _unresolved_attribute(self, attribute: Any) -> str:
        if attribute.is_metadata_column:
            refuse("metadata columns")
        return self._qualifier(attribute) + dotted_sql(attribute.unparsed_identifier)

    def _unresolved_star(self, star: Any) -> str:
        if star.unparsed_target not in ("", "*"):
            return dotted_sql(star.unparsed_target.removesuffix(".*")) + ".*"
        return self._qualifier(star) + "*"

    def _unresolved_regex(self, regex: Any) -> str:
        if not (regex.col_name.startswith("`") and regex.col_name.endswith("`")):
            return self._qualifier(regex) + dotted_sql(regex.col_name)
        pattern = re.compile(regex.col_name[1:-1], re.IGNORECASE)
        return names_sql(name for name in self._columns() if pattern.fullmatch(name))

    def _unresolved_named_lambda_variable(self, variable: Any) -> str:
        return ".".join(map(quote_name, variable.name_parts))

    def _expression_string(self, text: Any) -> str:
        sql = _ending_comments(_ALIAS.sub("", text.expression))
        return sql if sql.strip() == "*" else f"({sql})"

    def _alias(self, alias: Any) -> str:
        return self.value(alias.expr)

    def _cast(self, cast: Any) -> str:
        kind = cast.type_str if cast.HasField("type_str") else proto_type_sql(cast.type)
        return f"{'TRY_CAST' if cast.eval_mode == cast.EVAL_MODE_TRY else 'CAST'}({self.value(cast.expr)} AS {kind})"

    def _sort_order(self, order: Any) -> str:
        if order.child.HasField("sort_order"):
            return self._sort_order(order.child.sort_order)
        key = self.value(order.child)
        if order.child.HasField("literal"):
            key = f"coalesce({key})"  # a constant, and not a column's position
        direction = "DESC" if order.direction == order.SORT_DIRECTION_DESCENDING else "ASC"
        return f"{key} {direction} NULLS {'LAST' if order.null_ordering == order.SORT_NULLS_LAST else 'FIRST'}"

    def _lambda_function(self, function: Any) -> str:
        names = ", ".join(map(self._unresolved_named_lambda_variable, function.arguments))
        return f"({names}) -> {self.value(function.function)}"

    def _unresolved_extract_value(self, extract: Any) -> str:
        return f"({self.value(extract.child)})[{self.value(extract.extraction)}]"

    def _update_fields(self, update: Any) -> str:
        struct, name = self.value(update.struct_expression), quote_string(update.field_name)
        if update.HasField("value_expression"):
            return f"with_field({struct}, {name}, {self.value(update.value_expression)})"
        return f"drop_fields({struct}, {name})"

    def _named_argument_expression(self, argument: Any) -> str:
        return f"{quote_name(argument.key)} => {self.value(argument.value)}"

    def _subquery_expression(self, subquery: Any) -> str:
        query = f"(SELECT * FROM {self._table_of(subquery.plan_id)})"
        if subquery.subquery_type == subquery.SUBQUERY_TYPE_IN:
            return f"(({self.values(subquery.in_subquery_values)}) IN {query})"
        return f"(EXISTS {query})" if subquery.subquery_type == subquery.SUBQUERY_TYPE_EXISTS else query

    def _bound(self, bound: Any, unbounded: str) -> str:
        if bound.unbounded:
            return f"UNBOUNDED {unbounded}"
        offset = "0" if bound.current_row else self.value(bound.value).rstrip("L")
        if offset == "0":
            return "CURRENT ROW"
        return f"{offset[1:]} PRECEDING" if offset.startswith("-") else f"{offset} FOLLOWING"

    def _window(self, window: Any) -> str:
        clauses = []
        if window.partition_spec:
            clauses.append(f"PARTITION BY {self.values(window.partition_spec)}")
        if window.order_spec:
            clauses.append(f"ORDER BY {self.sort_keys(window.order_spec)}")
        if window.HasField("frame_spec"):
            frame = window.frame_spec
            lower, upper = self._bound(frame.lower, "PRECEDING"), self._bound(frame.upper, "FOLLOWING")
            clauses.append(
                f"{'ROWS' if frame.frame_type == frame.FRAME_TYPE_ROW else 'RANGE'} BETWEEN {lower} AND {upper}"
            )
        return f"{self.value(window.window_function)} OVER ({' '.join(clauses)})"

    def _call_function(self, call: Any) -> str:
        return self._call(call.function_name, call.arguments, False)

    def _unresolved_function(self, call: Any) -> str:
        name = "avg" if call.function_name in ("mean", "average") else call.function_name  # as agg({...}) names it
        return self._call(name, call.arguments, call.is_distinct)

    def _call(self, name: str, arguments: Sequence[Any], is_distinct: bool) -> str:
        known = name.lower()
        if known == "struct":
            return f"struct({self.items(arguments)})"
        if known in ("lag", "lead") and len(arguments) == 4:
            return self._call(name, arguments[:3], False) + (" IGNORE NULLS" if arguments[3].literal.boolean else "")
        args = [self.value(argument) for argument in arguments]
        if known in _INFIX and len(args) == 2:
            return f"({args[0]} {_INFIX[known]} {args[1]})"
        if known in _POSTFIX:
            return f"({args[0]} {_POSTFIX[known]})"
        if known in _PREFIX:
            return f"({_PREFIX[known]} {args[0]})"
        if known == "in":
            return f"({args[0]} IN ({', '.join(args[1:])}))" if args[1:] else "false"
        if known == "when":
            branches = " ".join(f"WHEN {condition} THEN {result}" for condition, result in zip(args[::2], args[1::2]))
            return f"CASE {branches}{f' ELSE {args[-1]}' if len(args) % 2 else ''} END"
        if known in _UNIT_FIRST:
            args[0] = quote_name(arguments[0].literal.string)
        if known == "nth_value" and len(args) == 3:
            return f"{name}({args[0]}, {args[1]}){' IGNORE NULLS' if args[2] == 'true' else ''}"
        if known == "extract":
            return f"extract({arguments[0].literal.string or args[0]} FROM {args[1]})"
        function = name if name.isidentifier() else quote_name(name)
        return f"{function}({'DISTINCT ' if is_distinct else ''}{', '.join(args)})"


def _ending_comments(sql: str) -> str:
    """A line's comment at the end would swallow what is put after it."""
    return f"{sql}\n" if "--" in sql else sql
