"""Makes the Connect client accept the lines that scripts for classic Spark begin with."""

import functools
import getpass
import os
import sys
import time
import types
from collections.abc import Callable
from typing import Any, NoReturn

import pyspark
from pyspark.errors import PySparkNotImplementedError
from pyspark.sql import SQLContext
from pyspark.sql import SparkSession as ClassicSession
from pyspark.sql.connect.client.core import SparkConnectClient
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.plan import CachedRelation, CachedRemoteRelation, LogicalPlan
from pyspark.sql.connect.readwriter import DataFrameReader
from pyspark.sql.connect.session import SparkSession


class _Context:
    """Stands for a SparkContext, as far as that goes without RDDs."""

    master = "bcjoin"
    applicationId = f"bcjoin-{os.getpid()}"
    defaultParallelism = len(os.sched_getaffinity(0))
    defaultMinPartitions = min(defaultParallelism, 2)
    pythonVer = "{}.{}".format(*sys.version_info)
    startTime = int(time.time() * 1000)
    uiWebUrl = None
    sparkUser = staticmethod(getpass.getuser)

    def __init__(self, master: object = None, appName: str = "", *_: object, conf: Any = None, **__: object) -> None:
        builder = ClassicSession.builder if conf is None else ClassicSession.builder.config(conf=conf)
        self._spark = (builder.appName(appName) if appName else builder).getOrCreate()
        self.version = self._spark.version
        self.appName = self._spark.conf.get("spark.app.name")

    def __enter__(self) -> "_Context":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @classmethod
    def getOrCreate(cls, conf: Any = None) -> "_Context":
        return cls(conf=conf)

    def getConf(self) -> Any:
        return pyspark.SparkConf(loadDefaults=False).setAll(list(self._spark.conf.getAll.items()))

    _conf = property(getConf)

    def addPyFile(self, path: str) -> None:
        sys.path.insert(1, os.path.dirname(path) if path.endswith(".py") else path)

    def broadcast(self, value: object) -> types.SimpleNamespace:
        return types.SimpleNamespace(value=value, unpersist=self._ignore, destroy=self._ignore)

    def stop(self) -> None:
        self._spark.stop()

    def _ignore(self, *_: object, **__: object) -> None:
        """There is no log, and no list of jobs."""

    setLogLevel = setJobDescription = setJobGroup = setLocalProperty = clearJobGroup = setCheckpointDir = _ignore

    def __getattr__(self, name: str) -> NoReturn:
        raise PySparkNotImplementedError(f"bcjoin does not support RDDs, and so not SparkContext.{name}.")


def connect_to(address: str, token: str, forget: Callable[[int | str], None]) -> None:
    """`forget` takes the id of a plan, or of a relation on the server, that the script can no longer use."""
    os.environ["SPARK_REMOTE"] = address
    os.environ["SPARK_CONNECT_AUTHENTICATE_TOKEN"] = token
    os.environ["PYSPARK_VALIDATE_COLUMN_NAME_LEGACY"] = "1"  # df["name"] raises at once
    os.environ.pop("MASTER", None)
    open_client, usual_attribute, make_frame = (
        SparkConnectClient.__init__,
        SparkSession.__getattr__,
        DataFrameReader._df,
    )

    usual_fill = DataFrame.fillna
    context_module = sys.modules["pyspark.context"] = types.ModuleType("pyspark.context")
    vars(context_module)["SparkContext"] = _Context

    def open_without_reattaching(client: Any, *arguments: Any, **options: Any) -> None:
        options["use_reattachable_execute"] = False
        open_client(client, *arguments, **options)

    def attribute(session: Any, name: str) -> Any:
        if name != "sparkContext":
            return usual_attribute(session, name)
        session.sparkContext = _Context()
        return session.sparkContext

    def read_at_once(reader: Any, plan: Any) -> Any:
        """Scripts catch the exception of a missing path or table around the read, and not around its first use."""
        frame = make_frame(reader, plan)
        _ = frame.schema
        return frame

    def fill(frame: Any, value: Any, subset: Any = None) -> Any:
        """A dictionary's values are cast, but a message with one value means the columns of that value's type."""
        filled: Any = usual_fill(frame, value, subset)
        if isinstance(value, dict) and len(value) == 1:
            filled._plan.cols, filled._plan.values = [*value] * 2, [*value.values()] * 2
        return filled

    def finalize(plan: Any) -> None:
        """The collector may run this on the server's own threads, where a request would wait for itself."""
        forget(getattr(plan, "_plan_id", -1))
        if isinstance(plan, CachedRelation):
            forget(plan._plan.cached_remote_relation.relation_id)
        elif isinstance(plan, CachedRemoteRelation):
            forget(plan._relation_id)

    def wrap_session(context: Any, sparkContext: Any, sparkSession: Any = None) -> None:
        context._sc, context.sparkSession = sparkContext, sparkSession or sparkContext._spark

    for owner, name, value in (
        (SparkConnectClient, "__init__", open_without_reattaching),
        (ClassicSession.Builder, "_validate_startup_urls", lambda _: None),
        (SparkSession, "__getattr__", attribute),
        (SparkSession, "__enter__", lambda session: session),
        (SparkSession, "__exit__", lambda session, *_: session.stop()),
        (LogicalPlan, "__del__", finalize),
        (CachedRemoteRelation, "__del__", finalize),
        (DataFrame, "fillna", functools.wraps(usual_fill)(fill)),
        (DataFrameReader, "_df", read_at_once),
        (ClassicSession, "__new__", lambda _, sparkContext, *__: sparkContext._spark),
        (SQLContext, "__init__", wrap_session),
        (SQLContext, "read", property(lambda context: context.sparkSession.read)),
        (SQLContext, "getOrCreate", classmethod(lambda kind, sc: kind(sc))),
        (pyspark.sql.HiveContext, "__init__", wrap_session),
        (pyspark, "SparkContext", _Context),
        (pyspark, "context", context_module),
    ):
        setattr(owner, name, value)


def disconnect() -> None:
    """For a script that has not stopped its session, which would otherwise look for the server as Python exits."""
    if session := SparkSession._default_session:
        session.stop()
