"""Write a fuzz target's first inputs. usage: seeds.py sql|csv|json|parquet FOLDER. Parquet's need pyarrow."""

import gzip
import itertools
import json
import random
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
MAX_BYTES = 6000


def case_files(pattern):
    return (path.read_bytes() for path in sorted((TESTS / "cases").rglob(pattern)))


def sql():
    for lines in case_files("*.jsonl"):
        for case in map(json.loads, lines.splitlines()):
            views = [text for text in case.get("setup", []) if "VIEW" not in text or text.split()[3] in case["query"]]
            yield ";\n".join([*views, case["query"]]).encode()
    for line in (TESTS.parent / "docs" / "functions.md").read_text().splitlines():
        if line.startswith("| `"):
            yield f"SELECT {line.split('`')[1]} FROM (SELECT *, k a, k b, k n, d t FROM t)".encode()
    for hint, kind in itertools.product(["BROADCAST", "MERGE", "SHUFFLE_HASH"], ["", "FULL", "ANTI"]):
        query = f"SELECT /*+ {hint}(b) */ a.s, count(*) FROM t a {kind} JOIN t b ON a.k = b.k GROUP BY 1 ORDER BY 2"
        yield f"SET spark.sql.adaptive.enabled=false; CACHE TABLE t; EXPLAIN ANALYZE {query}; DESCRIBE t".encode()


def csv():
    mixed = (
        'id,name,day,at,price,ok\r\n1,"a ""b""\nc",04-Mar-2024,2024-01-31 12:00:00.25,1.5e3,true\r\n'
        "2,é,NA,,-0,False\r\n"
    )
    texts = [mixed.encode(), mixed.encode("utf-16"), b"a||b\n'x\\'y'||-\n#c\n31.01.2024||1 Jan 24 1:05 PM\n"]
    for text in [*texts, gzip.compress(texts[0])]:
        yield from (bytes([options]) + text for options in range(10))
    yield from (b"\0" + text for text in case_files("*.csv*"))


def json_lines():
    rows = [
        {"a": 1, "b": [{"c": 1.5e-7}, None], "d": "2024-01-31", "e": {"k": "aGk="}, "f": 'é "x"\n'},
        {"a": -(2**64), "b": {"c": [1, 2]}, "d": 2.25, "a rather long name of a key": True},
    ]
    lines = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows * 2)
    for text in (lines, json.dumps(rows, indent=1), json.dumps(rows), "{'a': NaN, b: 007} // c\r\n{}"):
        yield from (bytes([options]) + text.encode() for options in range(8))
    yield b"\0" + gzip.compress(lines.encode())


def parquet():
    import pyarrow as pa
    import pyarrow.parquet as pq

    yield from case_files("*.parquet")
    rng = random.Random(1)
    numbers = pa.array([rng.choice([None, 7, rng.randrange(1000)]) for _ in range(70)], pa.int32())
    longs, strings = numbers.cast("int64"), numbers.cast("string")
    lists = pa.array([n and [n, None][: n % 3] for n in numbers.to_pylist()])
    packed, split, delta = "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT", "DELTA_BYTE_ARRAY"
    columns = [
        *((column, packed) for column in [numbers, longs, numbers.cast("date32"), longs.cast("uint64")]),
        *((longs.cast(pa.timestamp(unit)), packed) for unit in ["ms", "ns"]),
        *((numbers.cast(kind), split) for kind in ["float32", "float64", pa.decimal128(12, 2), pa.decimal128(30, 2)]),
        *((strings, encoding) for encoding in [delta, "DELTA_LENGTH_BYTE_ARRAY"]),
        (numbers.cast("float32").cast("float16"), "PLAIN"),
        (numbers.cast("bool"), "RLE"),
        (lists, "PLAIN"),
        (pa.StructArray.from_arrays([lists, strings], ["a", "b"]), "PLAIN"),
        (pa.array([n and [(str(n), [n])] for n in numbers.to_pylist()], pa.map_(pa.string(), lists.type)), "PLAIN"),
    ]
    for (column, encoding), version, use_dictionary in itertools.product(columns, ["1.0", "2.0"], [False, True]):
        sink = pa.BufferOutputStream()
        pq.write_table(
            pa.table({"k": range(len(column)), "c": column}),
            sink,
            use_dictionary=use_dictionary,
            column_encoding=None if use_dictionary else {"c": encoding},
            data_page_version=version,
            compression=rng.choice(["none"] * 8 + ["snappy", "gzip", "zstd", "lz4", "brotli"]),
            row_group_size=rng.choice([40, 100]),
            data_page_size=1,
            write_batch_size=25,
            write_page_index=rng.random() < 0.5,
            use_deprecated_int96_timestamps=use_dictionary and rng.random() < 0.5,
            store_schema=False,
        )
        yield sink.getvalue().to_pybytes()


if __name__ == "__main__":
    for n, seed in enumerate({"sql": sql, "csv": csv, "json": json_lines, "parquet": parquet}[sys.argv[1]]()):
        if len(seed) <= MAX_BYTES:
            (Path(sys.argv[2]) / f"seed-{n}").write_bytes(seed)
