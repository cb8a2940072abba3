"""Random tables go from pyarrow and DuckDB through bcjoin and back, in every encoding, codec and page version."""

import datetime as dt
import decimal
import math
import os
import random
import struct
import subprocess
import tempfile
import unittest
import uuid
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

N_TABLES = int(os.environ.get("BCJOIN_TEST_ROUNDS", "18"))
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
FLAT_TYPES = [
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.string(), pa.binary()),
    *(pa.decimal128(7, 2), pa.decimal128(18, 4), pa.decimal128(25, 0), pa.decimal128(38, 10), pa.date32()),
    *(pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.time64("ns")),
]


def random_type(rng, depth=0):
    if depth == 3 or rng.random() < 0.75:
        return rng.choice(FLAT_TYPES)
    inner = random_type(rng, depth + 1)
    pair = pa.struct([("a", inner), ("b", random_type(rng, depth + 1))])
    return rng.choice([pa.list_(inner), pair, pa.map_(pa.string(), inner)])


def random_value(rng, kind, null_share):
    if rng.random() < null_share:
        return None
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_type, 0.2) for _ in range(rng.randrange(4))]
    if pa.types.is_map(kind):
        return [(f"k{i}", random_value(rng, kind.item_type, 0.2)) for i in range(rng.randrange(3))]
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type, 0.2) for field in kind}
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_integer(kind):
        half = 1 << rng.choice([kind.bit_width - 1, kind.bit_width // 2])
        return rng.choice([-half, half - 1, rng.randrange(-half, half), rng.randrange(-half, half)])
    if pa.types.is_floating(kind):
        return rng.choice([-0.0, math.inf, rng.uniform(-1e6, 1e6), rng.uniform(-1, 1)])
    if pa.types.is_decimal(kind):
        limit = 10**kind.precision
        return decimal.Decimal(f"{rng.randrange(1 - limit, limit)}e-{kind.scale}")
    if pa.types.is_string(kind):
        return rng.choice(["", "a prefix of more than 16 bytes "]) + "".join(rng.choices("abé漢", k=rng.randrange(9)))
    if pa.types.is_binary(kind):
        return rng.randbytes(rng.randrange(40))
    if pa.types.is_time(kind):
        return rng.randrange(86400 * 10**6) * 1000
    return rng.randrange(-30000, 30000) if pa.types.is_date(kind) else rng.randrange(-(10**15), 10**15)


def random_column(rng, kind, n_rows):
    """Draws from a pool of values, in runs, so that dictionaries and run-length encoding come into play."""
    null_share = rng.choice([0, 0, 0.02, 0.5, 0.95, 1])
    pool = pa.array([random_value(rng, kind, null_share) for _ in range(rng.choice([1, 7, 300, 3000]))], kind)
    longest, picks = rng.choice([1, 1, 40, 3000]), []
    while len(picks) < n_rows:
        picks += [rng.randrange(len(pool))] * rng.randint(1, longest)
    return pool.take(picks[:n_rows])


def random_table(rng):
    n_rows = rng.choice([1, 9, 1000, 5000, 20000])
    columns = {"id": pa.array(range(n_rows), pa.int64())}
    columns |= {f"c{i}": random_column(rng, random_type(rng), n_rows) for i in range(rng.randint(1, 6))}
    fields = [pa.field(name, c.type, c.null_count > 0 or rng.random() < 0.7) for name, c in columns.items()]
    return pa.table(columns, pa.schema(fields))


def encodings_for(kind):
    if pa.types.is_boolean(kind):
        return ["PLAIN", "RLE"]
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
    if pa.types.is_decimal(kind):
        return ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"]
    return ["PLAIN", "BYTE_STREAM_SPLIT"] + ([] if pa.types.is_floating(kind) else ["DELTA_BINARY_PACKED"])


def write_randomly(rng, table, path):
    options = {
        "compression": rng.choice(CODECS + ["snappy"] * 3),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "data_page_size": rng.choice([100, 5000, 1 << 20]),
        "write_batch_size": rng.choice([37, 1024]),
        "row_group_size": rng.choice([3000, 1 << 20]),
        "write_page_index": rng.random() < 0.5,
        "write_page_checksum": rng.random() < 0.3,
        "dictionary_pagesize_limit": rng.choice([200, 1 << 20]),
    }
    if rng.random() < 0.4:
        flat = [field for field in table.schema if not pa.types.is_nested(field.type)]
        options |= {
            "use_dictionary": False,
            "column_encoding": {f.name: rng.choice(encodings_for(f.type)) for f in flat},
        }
    else:
        options["store_decimal_as_integer"] = rng.random() < 0.5
    pq.write_table(table, path, **options)


class ParquetRoundTrip(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source, self.result = self.folder / "source.parquet", self.folder / "result.parquet"

    def run_query(self, sql, *options):
        command = [
            os.environ["BCJOIN"],
            "-t",
            f"t={self.source}",
            "-o",
            self.result,
            "--overwrite",
            *options,
            "-e",
            sql,
        ]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    def query(self, sql="SELECT * FROM t"):
        done = self.run_query(sql)
        self.assertEqual(done.returncode, 0, done.stderr)
        return pq.read_table(self.result, page_checksum_verification=True)

    def assert_refused(self, sql, *words):
        done = self.run_query(sql)
        self.assertEqual(done.returncode, 1, done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)

    def flip_byte(self, offset):
        content = bytearray(self.source.read_bytes())
        content[offset] ^= 0xFF
        self.source.write_bytes(content)

    def assert_same(self, found, expected):
        found = found.sort_by("id")
        self.assertEqual(found.column_names, expected.column_names)
        for name, column in zip(found.column_names, found.columns, strict=True):
            self.assertTrue(column.equals(expected[name]), f"{name}: {column.type} for {expected[name].type}")

    def assert_duckdb_agrees(self, condition):
        ours, theirs = f"FROM '{self.result}'", f"FROM '{self.source}' WHERE {condition}"
        self.assertEqual(duckdb.sql(f"DESCRIBE {ours}").fetchall(), duckdb.sql(f"DESCRIBE {theirs}").fetchall())
        differences = duckdb.sql(
            f"SELECT count(*) FROM (({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}))"
        )
        self.assertEqual(differences.fetchall(), [(0,)])

    def assert_statistics_are_exact(self):
        file = pq.ParquetFile(self.result)
        for g in range(file.num_row_groups):
            rows, group = file.read_row_group(g), file.metadata.row_group(g)
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema not in rows.column_names or pa.types.is_temporal(
                    rows[chunk.path_in_schema].type
                ):
                    continue
                column, statistics = rows[chunk.path_in_schema], chunk.statistics
                self.assertEqual(statistics.null_count, column.null_count)
                if values := column.drop_null().unique().to_pylist():
                    self.assertEqual((statistics.min, statistics.max), (min(values), max(values)))

    def test_random_tables_from_pyarrow(self):
        for seed in range(N_TABLES):
            rng = random.Random(seed)
            table = random_table(rng)
            write_randomly(rng, table, self.source)
            step, low = rng.choice([2, 3, 97, 2500]), rng.randrange(len(table))
            every = range(len(table))
            for condition, kept in [
                ("true", every),
                (f"id % {step} = 0", every[::step]),
                (f"id >= {low}", every[low:]),
            ]:
                with self.subTest(seed=seed, condition=condition):
                    self.assert_same(self.query(f"SELECT * FROM t WHERE {condition}"), table.take(list(kept)))
                    self.assert_statistics_are_exact()
            with self.subTest(seed=seed, readers="DuckDB and Polars"):
                self.query()
                pq.write_table(table, self.source)  # they lack some of the encodings above
                self.assert_duckdb_agrees("true")
                self.assertTrue(polars.read_parquet(self.result).sort("id").equals(polars.read_parquet(self.source)))

    def test_random_tables_from_duckdb(self):
        for seed in range(N_TABLES // 3):
            rng = random.Random(-1 - seed)
            options = f"PARQUET_VERSION {rng.choice(['V1', 'V2'])}, COMPRESSION {rng.choice(CODECS[1:])}"
            duckdb.register("random_table", random_table(rng))
            duckdb.sql(f"COPY random_table TO '{self.source}' ({options})")
            for condition in ["true", "id % 5 = 0"]:
                with self.subTest(seed=seed, condition=condition):
                    self.query(f"SELECT * FROM t WHERE {condition}")
                    self.assert_duckdb_agrees(condition)

    def test_large_chunks_change_encoding_and_stay_small(self):
        columns = """i AS id, (hash(i) % 100000)::INT AS scattered, (hash(i // 4) >> 1)::BIGINT AS repeated,
            CASE WHEN i < 100000 THEN i % 9 WHEN i % 7 > 0 THEN i * 3 END AS late, md5(i::VARCHAR) AS distinct_text,
            CASE WHEN i > 70000 THEN 'name ' || hash(i) % 20000 END AS name,
            (hash(i) % 99999 / 100)::DECIMAL(9, 2) AS price,
            CASE WHEN i < 200000 THEN i % 5 ELSE (hash(i) >> 1)::BIGINT END AS wide,
            [i, i % 3] AS pair, i / 7 AS share, md5((hash(i) % 30000)::VARCHAR) AS recurring"""
        duckdb.sql(f"COPY (SELECT {columns} FROM range(300000) t(i)) TO '{self.source}'")
        table = self.query("SELECT * FROM t ORDER BY id")
        self.assert_duckdb_agrees("true")
        self.assert_statistics_are_exact()
        self.assertTrue(polars.read_parquet(self.result).equals(polars.from_arrow(table)))
        self.assert_same(table, pq.read_table(self.source))
        # Two thirds of the bytes are hashes, which are stored as they are, where snappy would save a tenth.
        self.assertLess(self.result.stat().st_size, 1.12 * self.source.stat().st_size)

    def test_a_huge_row_group_is_read_in_slices(self):
        n = 2_500_000
        columns = "i AS id, CASE WHEN i % 5 > 0 THEN i % 1000 END AS small, [i % 7] AS list, {'a': i} AS struct"
        table = duckdb.sql(f"SELECT {columns} FROM range({n}) t(i)").to_arrow_table()
        for has_index in [False, True]:
            pq.write_table(table, self.source, row_group_size=n, write_page_index=has_index)
            self.assert_same(self.query("SELECT * FROM t WHERE id % 49999 = 0"), table.take(list(range(0, n, 49999))))

    def test_huge_pages_are_shared_and_their_damage_is_found(self):
        ids = pa.array(range(4_500_000))
        table = pa.table({"id": ids, "coded": pc.bit_wise_and(ids, 2**20 - 1), "text": ids.cast(pa.string())})
        sizes = {"row_group_size": len(ids), "data_page_size": 9 << 20, "dictionary_pagesize_limit": 1 << 24}
        pq.write_table(
            table, self.source, use_dictionary=["coded"], max_rows_per_page=len(ids), write_page_checksum=True, **sizes
        )
        sql = "SELECT count(*) AS n FROM t WHERE id % 1048576 = coded AND CAST(text AS BIGINT) = id"
        self.assertEqual(self.query(sql).to_pylist(), [{"n": len(ids)}])
        self.flip_byte(pq.read_metadata(self.source).row_group(0).column(0).total_compressed_size - 100)
        self.assert_refused(sql, "source.parquet", '"id"', "checksum")

    def test_damage_in_a_chunk_that_would_be_copied_is_found(self):
        for has_checksums, offset in ((True, 2000), (False, 4)):
            table = pa.table({"id": range(50000)})
            pq.write_table(table, self.source, use_dictionary=False, write_page_checksum=has_checksums)
            self.flip_byte(offset)
            self.assert_refused("SELECT * FROM t", "source.parquet", '"id"', "corrupt")
            self.assertFalse(self.result.exists())

    def test_pages_that_snappy_cannot_shrink_are_checked_too(self):
        noise = random.Random(1)
        table = pa.table({"id": [noise.getrandbits(63) for _ in range(50000)]})
        pq.write_table(table, self.source, use_dictionary=False, write_page_checksum=True)
        self.assertEqual(self.query("SELECT id DIV 1 AS id FROM t"), table)
        self.flip_byte(100000)
        self.assert_refused("SELECT max(id) AS id FROM t", "source.parquet", '"id"', "checksum")

    def test_types_that_sql_lacks_are_widened(self):
        name, noon = uuid.UUID(int=0x0123456789ABCDEF << 61), dt.datetime(2024, 2, 29, 12, 0, 0, 5000)
        cases = [
            (pa.array([255], pa.uint8()), pa.array([255], pa.int16())),
            (pa.array([65535], pa.uint16()), pa.array([65535], pa.int32())),
            (pa.array([2**32 - 1], pa.uint32()), pa.array([2**32 - 1], pa.int64())),
            (pa.array([2**64 - 1], pa.uint64()), pa.array([decimal.Decimal(2**64 - 1)], pa.decimal128(20, 0))),
            (pa.array([-(2.0**-24)]).cast(pa.float16()), pa.array([-(2.0**-24)], pa.float32())),
            (pa.array([65504.0]).cast(pa.float16()), pa.array([65504.0], pa.float32())),
            (pa.array([name.bytes], pa.uuid()), pa.array([str(name)])),
            (pa.array([b"abc"], pa.binary(3)), pa.array([b"abc"])),
            (pa.array([noon], pa.timestamp("ms")), pa.array([noon], pa.timestamp("us"))),
            (pa.array([noon.time()], pa.time32("ms")), pa.array([noon.time()], pa.time64("ns"))),
            (pa.array([noon.time()], pa.time64("us")), pa.array([noon.time()], pa.time64("ns"))),
            (pa.nulls(1), pa.nulls(1)),
        ]
        pq.write_table(pa.table({"id": [0]} | {f"c{i}": case[0] for i, case in enumerate(cases)}), self.source)
        self.assert_same(self.query(), pa.table({"id": [0]} | {f"c{i}": case[1] for i, case in enumerate(cases)}))

    def test_a_column_that_cannot_be_read_fails_alone(self):
        wide, far = pa.array([decimal.Decimal(1)], pa.decimal256(50, 0)), pa.array([2**62], pa.timestamp("ms"))
        pq.write_table(pa.table({"id": [7], "wide": wide, "far": far}), self.source)
        self.assertEqual(self.query("SELECT id FROM t").to_pydict(), {"id": [7]})
        self.assert_refused("SELECT wide FROM t", "source.parquet", '"wide"', "38 digits")
        self.assert_refused("SELECT far FROM t", '"far"', "overflows")

    def test_the_legacy_calendar_is_rebased_or_refused(self):
        # The Julian 1582-10-04 was followed by the Gregorian 1582-10-15; the Julian 0001-01-01 is day -719164.
        days = [-141427, -141428, -719164]
        table = pa.table(
            {
                "day": pa.array(days, pa.date32()),
                "instant": pa.array([d * 86400 * 10**6 for d in days], pa.timestamp("us", "UTC")),
            }
        )
        expected = [dt.date(1582, 10, 15), dt.date(1582, 10, 4), dt.date(1, 1, 1)]
        pq.write_table(table.replace_schema_metadata({"org.apache.spark.version": "2.4.8"}), self.source)
        found = self.query("SELECT day, CAST(instant AS DATE) AS same FROM t ORDER BY day DESC")
        self.assertEqual(found.to_pydict(), {"day": expected, "same": expected})
        zoned = {"org.apache.spark.legacyDateTime": "", "org.apache.spark.timeZone": "Europe/Paris"}
        pq.write_table(table.replace_schema_metadata(zoned), self.source)
        self.assert_refused("SELECT instant FROM t", "legacy calendar")

    def test_statistics_skip_groups_and_pages(self):
        """The damaged value is in a page with a checksum, so a query fails exactly if it reads that page."""
        table = pa.table({"id": [10**12 + i for i in range(40000)]})
        for layout in [{"row_group_size": 5000}, {"write_page_index": True, "data_page_size": 8000}]:
            self.write_with_damage(table, struct.pack("<q", 10**12 + 77), **layout)
            self.assert_same(self.query(f"SELECT * FROM t WHERE id >= {10**12 + 6000}"), table[6000:])
            self.assert_refused("SELECT sum(id) AS s FROM t", "source.parquet", "row group 0", '"id"', "checksum")

    def write_with_damage(self, table, damaged, **layout):
        pq.write_table(table, self.source, compression="none", use_dictionary=False, write_page_checksum=True, **layout)
        stored = self.source.read_bytes()
        self.assertEqual(stored.count(damaged), 1)
        self.source.write_bytes(stored.replace(damaged, bytes(len(damaged))))

    def test_page_headers_skip_pages_of_ordered_columns(self):
        ids = [10**12 + i for i in range(64000)]
        for version in ["1.0", "2.0"]:
            for values in [ids, ids[::-1], [i ^ 63 for i in ids]]:
                layout = {"data_page_version": version, "data_page_size": 8000}
                self.write_with_damage(pa.table({"id": values}), struct.pack("<q", ids[30077]), **layout)
                for condition, wanted in [(f">= {ids[40000]}", ids[40000:]), (f"< {ids[20032]}", ids[:20032])]:
                    self.assertEqual(
                        self.query(f"SELECT id FROM t WHERE id {condition} ORDER BY id")[0].to_pylist(), wanted
                    )
                self.assert_refused(f"SELECT * FROM t WHERE id >= {ids[30000]}", "checksum")
        self.write_with_damage(pa.table({"name": [f"n{i}" for i in ids]}), f"n{ids[30077]}".encode())
        self.assertEqual(self.query(f"SELECT name FROM t WHERE name = 'n{ids[50000]}'").num_rows, 1)

    def test_a_few_keys_skip_what_lies_between_them(self):
        ids = [10**12 + i for i in range(300000)]
        for layout in [{"row_group_size": 20000}, {"write_page_index": True}, {}]:
            self.write_with_damage(pa.table({"id": ids}), struct.pack("<q", ids[50077]), **layout)
            for places in [[0, 39999, 60000, 299999], [39999, 60000], [39998, 39999, *range(60000, 60020)]]:
                keys = [ids[place] for place in places]
                rows = ", ".join(f"({key})" for key in keys)
                sql = f"SELECT /*+ BROADCAST(k) */ id FROM t JOIN (VALUES {rows}) k(id) USING (id) ORDER BY id"
                self.assertEqual(self.query(sql)[0].to_pylist(), keys)
                self.assert_refused(sql.replace(str(ids[60000]), str(ids[59999])), "checksum")

    def test_skipping_loses_no_row(self):
        rng = random.Random(14)
        for _ in range(N_TABLES):
            step, jitter = rng.choice([-3, 0.001, 1, 7, 10**4]), rng.choice([1, 50, 5000])
            start, n = rng.choice([-(10**9), 0]), rng.randrange(40000, 90000)
            values = [None if i // 3000 % 7 == 2 else start + int(i * step) + rng.randrange(jitter) for i in range(n)]
            pq.write_table(
                pa.table({"id": range(n), "k": pa.array(values, rng.choice([pa.int32(), pa.int64()]))}),
                self.source,
                max_rows_per_page=rng.choice([700, 5000]),
                data_page_version=rng.choice(["1.0", "2.0"]),
                use_dictionary=rng.random() < 0.5,
                write_page_index=rng.random() < 0.3,
            )
            keys = rng.sample([value for value in values if value is not None], rng.randrange(2, 12))
            rows = ", ".join(f"({key})" for key in keys)
            for condition in [
                f"k IN (SELECT x FROM (VALUES {rows}, (NULL), (5000000000)) v(x))",
                f"EXISTS (SELECT 1 FROM (VALUES {rows}, (NULL)) v(x) WHERE x IS NOT DISTINCT FROM k)",
                f"k IN (SELECT x FROM (VALUES {rows}) v(x)) AND k BETWEEN {min(keys[:2])} AND {max(keys[:2])}",
            ]:
                sql = f"SELECT id FROM t WHERE {condition} ORDER BY id"
                t = pq.read_table(self.source)
                self.assertEqual(
                    self.query(sql)[0].to_pylist(), [i for (i,) in duckdb.from_arrow(t).query("t", sql).fetchall()]
                )

    def test_statistics_do_not_hide_nan(self):
        pq.write_table(pa.table({"id": [0, 1], "x": [1.0, math.nan]}), self.source)
        self.assertEqual(self.query("SELECT id FROM t WHERE x > 5").to_pydict(), {"id": [1]})

    def test_unused_dictionary_entries_do_not_reach_the_output(self):
        names = pa.DictionaryArray.from_arrays([0] * 19999 + [2], ["kept", "SECRET", "PRIVATE"])
        pq.write_table(pa.table({"id": range(20000), "name": names}), self.source)
        self.assertIn(b"SECRET", self.source.read_bytes())
        for condition, hidden in [("true", b"SECRET"), ("id < 3", b"PRIVATE")]:
            self.query(f"SELECT * FROM t WHERE {condition}")
            self.assertNotIn(hidden, self.result.read_bytes())

    def test_chunks_are_copied_even_if_required(self):
        schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("name", pa.string())])
        table = pa.table([range(50000), [f"n{i % 70}" if i % 3 else None for i in range(50000)]], schema)
        for codec, version, written in [
            ("snappy", "1.0", ["SNAPPY", "SNAPPY"]),
            ("zstd", "1.0", ["SNAPPY", "ZSTD"]),
            ("zstd", "2.0", ["SNAPPY", "SNAPPY"]),
        ]:
            pq.write_table(table, self.source, compression=codec, data_page_version=version, data_page_size=9000)
            self.assert_same(self.query(), table)
            self.assert_duckdb_agrees("true")
            self.assertEqual(polars.read_parquet(self.result)["id"].sum(), sum(range(50000)))
            group = pq.read_metadata(self.result).row_group(0)
            self.assertEqual([group.column(i).compression for i in range(2)], written)
            self.assertEqual("RLE_DICTIONARY" in group.column(0).encodings, codec == "snappy")  # as pyarrow names it

    def test_a_copied_chunk_does_not_hide_nan(self):
        pq.write_table(pa.table({"id": range(20000), "x": [1.0] * 19999 + [math.nan]}), self.source)
        self.query()
        self.assertFalse(pq.read_metadata(self.result).row_group(0).column(1).statistics.has_min_max)

    def test_tiny_row_groups_are_merged(self):
        table = pa.table({"id": range(5000)})
        pq.write_table(table, self.source, row_group_size=20)
        self.assert_same(self.query(), table)
        self.assertLessEqual(pq.read_metadata(self.result).num_row_groups, os.cpu_count())

    def test_deltas_and_other_codecs_only_on_request(self):
        table = pa.table({"id": range(0, 7 << 40, 1 << 26)})
        pq.write_table(
            table, self.source, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED", compression="none"
        )
        for option, codec in [
            ("compression=zstd", "ZSTD"),
            ("compression=gzip", "GZIP"),
            ("compression=lz4", "LZ4"),
            ("compression=none", "UNCOMPRESSED"),
            ("parquet.writer.version=v2", "SNAPPY"),
        ]:
            self.assertEqual(self.run_query("TABLE t", "--write-option", option).returncode, 0)
            self.assert_same(pq.read_table(self.result), table)
            self.assert_duckdb_agrees("true")
            chunk = pq.read_metadata(self.result).row_group(0).column(0)
            self.assertEqual((chunk.compression, "DELTA_BINARY_PACKED" in chunk.encodings), (codec, "v2" in option))

    def test_duplicate_names_are_refused(self):
        pq.write_table(pa.table({"id": [1]}), self.source)
        self.assert_refused("SELECT id, id + 1 AS ID FROM t", "ID", "AS")
        self.assertFalse(self.result.exists())


if __name__ == "__main__":
    unittest.main()
