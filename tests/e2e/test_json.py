"""JSON and plain text as tables, and files that are named in Spark's own syntax."""

import gzip
import json
import random
import unittest
from pathlib import Path

from tables import TableTest

MANY = 100_000  # rows that make several morsels


def numbered(n, odd_rows=()):
    """Rows in which v is id % 7, but for the given members."""
    odd_rows = dict(odd_rows)
    members = (odd_rows.get(i, f'"v":{i % 7}') for i in range(n))
    return "".join(f'{{"id":{i},"pad":"..........",{last}}}\n' for i, last in enumerate(members))


def random_row(rng, number):
    texts = ["", "plain", 'a "b" \\', "é\n\t☃", "{[,:]}"]
    members = {
        "id": number,
        "a name that is longer than a key's two words": rng.choice(texts[1:]),
        "flag": rng.choice([True, False, None]),
        "real": rng.choice([0.5, -1e-7, rng.random(), 3.0]),
        "wide": rng.randrange(-(2**63), 2**63),
        "list": [rng.choice(texts) for _ in range(rng.randrange(3))],
        "inner": {"x": rng.randrange(9), "y": [{"z": rng.random()}]},
    }
    pairs = [pair for pair in members.items() if pair[0] == "id" or rng.random() < 0.9]
    if rng.random() < 0.1:
        rng.shuffle(pairs)
    return dict(pairs)


class Json(TableTest):
    def test_random_rows_come_back_as_they_were(self):
        rng = random.Random(1)
        rows = [random_row(rng, number) for number in range(15_000)]
        separators = [(",", ":"), (", ", ": "), (" , ", " : ")]
        text = "".join(
            json.dumps(row, separators=rng.choice(separators), ensure_ascii=rng.random() < 0.5)
            + rng.choice(["\n", "\r\n", " \n\n"])
            for row in rows
        )
        names = sorted({name for row in rows for name in row})
        wanted = [[row.get(name) for name in names] for row in rows]
        for content, options, ranks in (
            (text, {}, 3),
            (text, {"mode": "PERMISSIVE"}, 1),
            (gzip.compress(text.encode(), 1), {}, 1),
            (json.dumps(rows, indent=1), {}, 1),
        ):
            self.write("t.json", content)
            self.assertTrue(self.rows("SELECT * FROM t ORDER BY id", options, ranks=ranks) == wanted, (options, ranks))

    def test_late_values_change_the_schema(self):
        for members, wanted in (
            ('"v":2.5', [3.0, 2.5]),
            ('"v":"x"', ["3", "x"]),
            ('"v":[1, 2]', ["3", "[1, 2]"]),
            ('"v":12345678901234567890', ["3", "12345678901234567890"]),
            ('"v":null', [3, None]),
        ):
            self.write("t.jsonl", numbered(MANY, {70_123: members}))
            rows = self.rows("SELECT v FROM t WHERE id IN (3, 70123) ORDER BY id")
            self.assertEqual(rows, [[value] for value in wanted])

    def test_late_keys_become_columns_and_fields(self):
        self.write("t.jsonl", numbered(MANY, {70_123: '"w":true'}))
        self.assertEqual(self.rows("SELECT * FROM t WHERE id = 70123", ranks=3), [[70123, "." * 10, None, True]])
        self.assertEqual(self.rows("SELECT id FROM t WHERE w"), [[70123]])
        self.write("t.jsonl", numbered(MANY, {i: '"s":{"b":2}' if i == 70_123 else '"s":{"a":1}' for i in range(MANY)}))
        self.assertEqual(self.rows("SELECT s FROM t WHERE id = 3"), [[{"a": 1, "b": None}]])

    def test_a_malformed_row_has_its_true_line(self):
        for members in ('"v":1,', '"v":"open', '"v":{"a":1', '"v":\n1', '"v":01'):
            self.write("t.jsonl", numbered(MANY, {70_123: members}))
            self.refused("SELECT sum(v) FROM t", "t.jsonl", "line 70124", "DROPMALFORMED")
        done = self.run_sql("SELECT count(*) AS n FROM t", {"mode": "DROPMALFORMED"}, ranks=3)
        self.assertEqual(json.loads(done.stdout), {"n": MANY - 1})
        self.assertIn("skipped 1 malformed row", done.stderr)
        self.assertEqual(
            self.rows("SELECT count(_corrupt_record), count(v) FROM t", {"mode": "PERMISSIVE"}), [[1, MANY - 1]]
        )

    def test_a_row_longer_than_a_morsel(self):
        self.write("t.jsonl", numbered(3, {1: f'"v":1,"long":"{"x" * 3_000_000}"'}))
        self.assertEqual(self.rows("SELECT count(*), max(length(long)) FROM t"), [[3, 3_000_000]])

    def test_refusals(self):
        for content, options, *words in (
            ('{"a":1}\n{"a":"x"}\n', {"schema": "a INT"}, "line 2", '"x"', "INT"),
            ('{"a":1}\n5\n', {}, "line 2", "object"),
            ('[{"a":1},\n{"a":2}\n', {}, "well-formed"),
            (b'{"a":"\xe9"}\n', {}, "line 1", "encoding"),
            ('{"a":1}\n'.encode("utf-16-le"), {}, "line 1", "encoding"),
        ):
            with self.subTest(content):
                self.write("t.json", content)
                self.refused("SELECT * FROM t", "t.json", *words, options=options)

    def test_one_columns_type(self):
        self.write("day=1/t.json", '\ufeff{"a":1,"d":"2024-01-31"}\n')
        self.assertEqual(self.rows("SELECT a, d + 1, day FROM t", {"columnTypes": "d DATE"}), [[1, "2024-02-01", 1]])


class Text(TableTest):
    def test_every_line_is_a_row(self):
        lines = [f'"{n},' * (n % 9) for n in range(MANY)]
        self.write("t.log", "".join(line + ("\r\n", "\n", "\n")[n % 3] for n, line in enumerate(lines)))
        got = self.rows("SELECT count(value), sum(length(value)) FROM t", {"format": "text"}, ranks=3)
        self.assertEqual(got, [[MANY, sum(map(len, lines))]])


class SparksSyntax(TableTest):
    def test_files_give_sparks_types_and_rows(self):
        """The answers are Spark 4.1's, with each value cast to STRING."""
        for line in Path(__file__).with_name("spark_reads.jsonl").read_text().splitlines():
            case = json.loads(line)
            with self.subTest(line):
                path = self.write("file", case["text"])
                options = "".join(f", {key} '{value}'" for key, value in case["options"].items())
                schema = f"({case['schema']})" if case["schema"] else ""
                view = f"CREATE TEMPORARY VIEW v {schema} USING {case['format']} OPTIONS (path '{path}'{options}); "
                self.assertEqual([row[:2] for row in self.rows(view + "DESCRIBE v")], case["types"])
                casts = ", ".join(f"CAST(`{name}` AS STRING)" for name, _ in case["types"])
                self.assertEqual(self.rows(f"{view} SELECT {casts} FROM v"), case["rows"])

    def test_a_path_has_sparks_defaults(self):
        path = self.write("t.csv", 'a,b\n007,""\n')
        self.assertEqual(self.rows(f"SELECT _c0, _c1 FROM csv.`{path}` ORDER BY 1"), [["007", None], ["a", "b"]])
        self.assertEqual(self.rows(f"SELECT min(value) FROM text.`{path}`"), [['007,""']])
        path = self.write("t.json", '{"a":1}\n')
        self.assertEqual(self.rows(f"SELECT a FROM json.`{path}`"), [[1]])


if __name__ == "__main__":
    unittest.main()
