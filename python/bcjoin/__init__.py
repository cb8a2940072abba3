"""Spark's joins, native and on MPI: sessions, SQL and Arrow streams over libbcjoin.

with bcjoin.Session() as session:
    session.register("sales", "sales/")
    session.register("stores", pandas_frame)
    result = session.sql("SELECT region, sum(price) FROM sales JOIN stores USING (store_id) GROUP BY region")
    print(result.to_pandas())
"""

from ._library import version
from .errors import Error, MemoryLimitError, PeerLostError, QueryError, QueryWarning, UsageError
from .frame import Frame
from .session import Session

__all__ = [
    "Error",
    "Frame",
    "MemoryLimitError",
    "PeerLostError",
    "QueryError",
    "QueryWarning",
    "Session",
    "UsageError",
]
__version__ = version()
