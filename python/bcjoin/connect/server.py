"""The gRPC service. It listens on the loopback interface alone, and answers only those who have its token."""

import contextlib
import functools
import hmac
import secrets
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google._upb import _message
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import base_pb2_grpc

from ..session import Session
from .client import Client
from .errors import refuse, status_of
from .settings import all_settings, configure, restore

OnSession = Callable[[Callable[[], Any]], Any]

_N_THREADS = 16
_NO_LIMITS = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1), ("grpc.so_reuseport", 0)]


class _Doorkeeper(grpc.ServerInterceptor):  # type: ignore[misc]
    """Runs before a request's body is read."""

    def __init__(self, token: str) -> None:
        self._wanted = f"Bearer {token}".encode()

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        given = dict(details.invocation_metadata).get("authorization", "")
        if hmac.compare_digest(str(given).encode(), self._wanted):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        )


@contextlib.contextmanager
def _reporting(context: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        context.abort_with_status(status_of(error))


class _Service(base_pb2_grpc.SparkConnectServiceServicer):
    def __init__(self, session: Session, on_session: OnSession, forgotten: "deque[int | str]") -> None:
        self._session = session
        self._run = on_session
        self._forgotten = forgotten
        self._clients: dict[str, Client] = {}
        self._running: set[str] = set()
        self._lock = threading.Lock()
        self._initial_settings: dict[str, str] = on_session(functools.partial(all_settings, session))

    def _on_session(self, task: Callable[[], Any]) -> Any:
        def tidy_and_run() -> Any:
            while self._forgotten:
                id = self._forgotten.popleft()
                for client in list(self._clients.values()):
                    client.relations.forget(id)
            return task()

        return self._run(tidy_and_run)

    def _client(self, request: Any) -> Client:
        with self._lock:
            if request.session_id not in self._clients:
                self._clients[request.session_id] = Client(self._session)
            return self._clients[request.session_id]

    def _start_afresh(self, last: Client) -> None:
        """A session that follows spark.stop() is a new one."""
        last.relations.catalog.drop_views()
        self._session.run("CLEAR CACHE; USE default")
        restore(self._session, self._initial_settings)

    def ExecutePlan(self, request: Any, context: Any) -> Iterator[Any]:
        operation = request.operation_id or str(uuid.uuid4())
        results = self._client(request).execute(request.plan)

        def step() -> Any:
            self._running.add(operation)
            try:
                return next(results, None)
            finally:
                self._running.discard(operation)

        def marked(result: Any) -> Any:
            result.session_id, result.operation_id = request.session_id, operation
            result.response_id = str(uuid.uuid4())
            return result

        def stop_if_running() -> None:
            if operation in self._running:
                self._session.interrupt()

        context.add_callback(stop_if_running)  # the client has gone
        try:
            with _reporting(context):
                while (result := self._on_session(step)) is not None:
                    yield marked(result)
        finally:
            self._on_session(results.close)  # a result that is left unread is released on the session's thread
        yield marked(proto.ExecutePlanResponse(result_complete=proto.ExecutePlanResponse.ResultComplete()))

    def AnalyzePlan(self, request: Any, context: Any) -> Any:
        with _reporting(context):
            response = self._on_session(functools.partial(self._client(request).analyze, request))
            response.session_id = request.session_id
            return response

    def Config(self, request: Any, context: Any) -> Any:
        self._client(request)
        with _reporting(context):
            pairs = self._on_session(
                functools.partial(configure, self._session, self._initial_settings, request.operation)
            )
            return proto.ConfigResponse(
                session_id=request.session_id, pairs=[proto.KeyValue(key=k, value=v) for k, v in pairs]
            )

    def AddArtifacts(self, requests: Iterator[Any], context: Any) -> Any:
        response, parts, name = proto.AddArtifactsResponse(), dict[str, list[bytes]](), ""
        with _reporting(context):
            for request in requests:
                response.session_id, artifacts = request.session_id, self._client(request).relations.artifacts
                if request.HasField("begin_chunk"):
                    name = request.begin_chunk.name
                    parts[name] = [request.begin_chunk.initial_chunk.data]
                elif request.HasField("chunk"):
                    parts[name].append(request.chunk.data)
                parts |= {artifact.name: [artifact.data.data] for artifact in request.batch.artifacts}
            for name, chunks in parts.items():
                if not name.startswith("cache/"):
                    refuse("artifacts, which only user-defined functions need")
                artifacts[name.removeprefix("cache/")] = b"".join(chunks)
                response.artifacts.add(name=name, is_crc_successful=True)
        return response

    def ArtifactStatus(self, request: Any, context: Any) -> Any:
        response = proto.ArtifactStatusesResponse(session_id=request.session_id)
        for name in request.names:
            response.statuses[name].exists = name.removeprefix("cache/") in self._client(request).relations.artifacts
        return response

    def Interrupt(self, request: Any, context: Any) -> Any:
        running = [operation for operation in list(self._running) if request.operation_id in ("", operation)]
        if running:
            self._session.interrupt()
        return proto.InterruptResponse(session_id=request.session_id, interrupted_ids=running)

    def ReleaseExecute(self, request: Any, context: Any) -> Any:
        return proto.ReleaseExecuteResponse(session_id=request.session_id, operation_id=request.operation_id)

    def ReleaseSession(self, request: Any, context: Any) -> Any:
        with self._lock:
            client = self._clients.pop(request.session_id, None)
            if client and not self._clients:
                self._on_session(functools.partial(self._start_afresh, client))
        return proto.ReleaseSessionResponse(session_id=request.session_id)


class Server:
    """`on_session` runs a function on the session's thread, and returns its value."""

    def __init__(self, session: Session, on_session: OnSession, port: int = 0) -> None:
        _message.SetAllowOversizeProtos(True)  # a plan is nested as deeply as its calls are chained
        self.token = secrets.token_urlsafe(32)
        pool = ThreadPoolExecutor(_N_THREADS, "bcjoin-connect")
        self._server = grpc.server(pool, interceptors=[_Doorkeeper(self.token)], options=_NO_LIMITS)
        self.forgotten: deque[int | str] = deque()  # ids that a client in this process has let go of
        service = _Service(session, on_session, self.forgotten)
        base_pb2_grpc.add_SparkConnectServiceServicer_to_server(service, self._server)  # type: ignore[no-untyped-call]
        self.address = f"sc://localhost:{self._server.add_insecure_port(f'127.0.0.1:{port}')}"
        self._server.start()

    def stop(self) -> None:
        self._server.stop(0).wait()
