"""Arrow columns whose storage is not their meaning."""

import unittest
import uuid

import launching  # noqa: F401 (it finds the package)
import pyarrow as pa

import bcjoin


class ArrowExtensions(unittest.TestCase):
    def query(self, sql, table):
        with bcjoin.Session() as session:
            session.register("t", table)
            return session.sql(sql).to_arrow().to_pylist()

    def test_uuids_are_text_and_bool8_is_boolean(self):
        one = uuid.UUID(int=2**100 + 1)
        flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2, None], pa.int8()))
        table = pa.table({"u": pa.array([one.bytes, None], pa.uuid()), "b": flags})
        self.assertEqual(self.query("SELECT * FROM t", table), [{"u": str(one), "b": True}, {"u": None, "b": None}])

    def test_an_unsupported_column_fails_only_the_queries_that_read_it(self):
        opaque = pa.ExtensionArray.from_storage(pa.opaque(pa.int64(), "period", "other"), pa.array([1, 2]))
        table = pa.table({"id": [1, 2], "runs": pa.RunEndEncodedArray.from_arrays([2], ["a"]), "o": opaque})
        self.assertEqual(self.query("SELECT sum(id) s FROM t", table), [{"s": 3}])
        for column in ("runs", "o"):
            with self.assertRaisesRegex(Exception, f'"{column}" has an Arrow type that is not supported'):
                self.query(f"SELECT {column} FROM t", table)


if __name__ == "__main__":
    unittest.main()
