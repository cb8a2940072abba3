"""Makes the Connect client accept the lines that scripts for classic Spark begin with."""

import os
import types
from typing import Any, NoReturn

import pyspark
from pyspark.errors import PySparkNotImplementedError
from pyspark.sql import SparkSession as ClassicSession
from pyspark.sql.connect.client.core import SparkConnectClient
from pyspark.sql.connect.session import SparkSession


class _Context:
    """Stands for a SparkContext, as far as that goes without RDDs."""

    def __init__(self, *_: object, conf: Any = None, **__: object) -> None:
        builder = ClassicSession.builder if conf is None else ClassicSession.builder.config(conf=conf)
        self._spark = builder.getOrCreate()
        self.version = self._spark.version
        self.appName = self._spark.conf.get("spark.app.name")
        self.master = "bcjoin"
        self.applicationId = f"bcjoin-{os.getpid()}"
        self.defaultParallelism = os.cpu_count()

    @classmethod
    def getOrCreate(cls, conf: Any = None) -> "_Context":
        return cls(conf=conf)

    def getConf(self) -> Any:
        return pyspark.SparkConf(loadDefaults=False).setAll(list(self._spark.conf.getAll.items()))

    def broadcast(self, value: object) -> types.SimpleNamespace:
        return types.SimpleNamespace(value=value, unpersist=self._ignore, destroy=self._ignore)

    def stop(self) -> None:
        self._spark.stop()

    def _ignore(self, *_: object, **__: object) -> None:
        """There is no log, and no list of jobs."""

    setLogLevel = setJobDescription = setJobGroup = setLocalProperty = setCheckpointDir = _ignore

    def __getattr__(self, name: str) -> NoReturn:
        raise PySparkNotImplementedError(f"bcjoin does not support RDDs, and so not SparkContext.{name}.")


def connect_to(address: str, token: str) -> None:
    os.environ["SPARK_REMOTE"] = address
    os.environ["SPARK_CONNECT_AUTHENTICATE_TOKEN"] = token
    os.environ.pop("MASTER", None)
    open_client, usual_attribute = SparkConnectClient.__init__, SparkSession.__getattr__

    def open_without_reattaching(client: Any, *arguments: Any, **options: Any) -> None:
        options["use_reattachable_execute"] = False
        open_client(client, *arguments, **options)

    def attribute(session: Any, name: str) -> Any:
        return _Context() if name == "sparkContext" else usual_attribute(session, name)

    for owner, name, value in (
        (SparkConnectClient, "__init__", open_without_reattaching),
        (ClassicSession.Builder, "_validate_startup_urls", lambda _: None),
        (SparkSession, "__getattr__", attribute),
        (SparkSession, "__enter__", lambda session: session),
        (SparkSession, "__exit__", lambda session, *_: session.stop()),
        (pyspark, "SparkContext", _Context),
    ):
        setattr(owner, name, value)


def disconnect() -> None:
    """For a script that has not stopped its session, which would otherwise look for the server as Python exits."""
    if session := SparkSession._default_session:
        session.stop()
