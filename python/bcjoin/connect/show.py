"""The text of DataFrame.show, and the HTML that a notebook shows."""

import html
import unicodedata
from typing import Any

from .expressions import position_sql
from .plan import Plan

_ESCAPES = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f", "\b": "\\b", "\v": "\\v", "\a": "\\a"})
_LEAST_WIDTH = 3


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _pad(text: str, width: int, to_right: bool = False) -> str:
    room = " " * (width - _width(text))
    return room + text if to_right else text + room


def _cells(plan: Plan, n_rows: int, truncate: int) -> tuple[list[str], list[list[str]], bool]:
    """The headings, the rows, and whether there are more."""

    def cut(cell: str) -> str:
        cell = cell.translate(_ESCAPES)
        if truncate <= 0 or len(cell) <= truncate:
            return cell
        return cell[:truncate] if truncate < 4 else cell[: truncate - 3] + "..."

    n_rows = max(n_rows, 0)
    headings = [name.translate(_ESCAPES) for name in plan.schema.names]
    texts = ", ".join(f"to_prettystring({position_sql(i)})" for i in range(len(headings))) or "''"
    table = plan.ready().limit(n_rows + 1).select(texts).to_arrow(gather=True)
    rows = list(zip(*(column.to_pylist() for column in table.columns)))
    return headings, [[cut(cell) for cell in row[: len(headings)]] for row in rows[:n_rows]], len(rows) > n_rows


def _footer(n_rows: int) -> str:
    return f"only showing top {n_rows} {'row' if n_rows == 1 else 'rows'}"


def _table(headings: list[str], rows: list[list[str]], to_right: bool) -> str:
    widths = [max(_LEAST_WIDTH, *map(_width, column)) for column in zip(headings, *rows)]
    rule = "+" + "+".join("-" * width for width in widths) + "+\n"
    lines = ["|" + "|".join(_pad(*pair, to_right) for pair in zip(row, widths)) + "|\n" for row in (headings, *rows)]
    return rule + lines[0] + rule + "".join(lines[1:]) + rule


def _records(headings: list[str], rows: list[list[str]]) -> str:
    name_width = max([_LEAST_WIDTH, *map(_width, headings)])
    cell_width = max([_LEAST_WIDTH, *(_width(cell) for row in rows for cell in row)])
    text = ""
    for number, row in enumerate(rows):
        text += f"-RECORD {number}".ljust(name_width + cell_width + 5, "-") + "\n"
        text += "".join(f" {_pad(name, name_width)} | {_pad(cell, cell_width)} \n" for name, cell in zip(headings, row))
    return text or "(0 rows)"


def show_text(plan: Plan, request: Any) -> str:
    headings, rows, has_more = _cells(plan, request.num_rows, request.truncate)
    text = _records(headings, rows) if request.vertical else _table(headings, rows, request.truncate > 0)
    return text + (_footer(len(rows)) if has_more else "")


def show_html(plan: Plan, request: Any) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    headings, rows, has_more = _cells(plan, request.num_rows, request.truncate)
    body = line("th", headings) + "".join(line("td", row) for row in rows)
    return f"<table border='1'>\n{body}</table>\n" + (_footer(len(rows)) + "\n" if has_more else "")
