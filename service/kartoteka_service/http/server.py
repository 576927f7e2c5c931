"""Serves a data folder, and tells this user's other commands where to find it."""

import gc
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from kartoteka_core.errors import Conflict, Unavailable
from kartoteka_core.settings import Settings
from kartoteka_core.storage.folder import DataFolder, RunningServer
from kartoteka_service.http.app import create_app
from kartoteka_service.http.watch import Watch
from kartoteka_service.instance import Instance

log = logging.getLogger(__name__)

LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}
GRACE_SECONDS = 20
"""For requests under way at a stop. A run may last an hour, and resumes after a restart."""
IDLE_SECONDS = 75
"""Longer than clients and proxies keep an idle connection, so none is closed under a request."""


class Server:
    def __init__(self, instance: Instance, listener: socket.socket) -> None:
        self.instance, self._listener = instance, listener
        host, port = listener.getsockname()[:2]
        host = LOOPBACK.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        app = create_app(instance)
        self.lanes = app.state.lanes
        # An access log would keep URLs, and a document's path may name a person.
        config = uvicorn.Config(
            Watch(app),
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Until SIGINT or SIGTERM."""
        # What is loaded by now stays, and a full collection over it would stall a request.
        gc.freeze()
        # A request gives up the interpreter at each call to SQLite or the encoder, and would wait
        # 5 ms each time to get it back from an ingest or an erasure.
        sys.setswitchinterval(0.0005)
        self._uvicorn.run([self._listener])

    @contextmanager
    def in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self._uvicorn.run, args=[[self._listener]])
        thread.start()
        try:
            yield
        finally:
            self._uvicorn.should_exit = True
            thread.join()


@contextmanager
def open_server(settings: Settings, host: str, port: int, *, jobs: bool = True) -> Iterator[Server]:
    with ExitStack() as stack:
        folder = DataFolder(settings.data)
        if other := folder.own_or_find_server():
            raise Conflict(
                f"The server at {other.url} already serves {folder.path}. Stop it first."
            )
        stack.callback(folder.release)
        listener = stack.enter_context(_bind(host, port))
        instance = stack.enter_context(closing(Instance(settings)))
        instance.core.worker.takes_jobs = jobs
        instance.warm_up()
        server = Server(instance, listener)
        listener.listen()
        folder.announce(RunningServer(server.url, instance.core.credentials.operator_secret))
        stack.callback(folder.withdraw)
        log.info("Serving %s at %s", folder.path, server.url)
        if not instance.core.tenants.all():
            log.info("Make the first key: kartoteka keys create --tenant default --role admin")
        yield server


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise Unavailable(f"Can't listen on {host}:{port}: {error.strerror}.") from error
    return listener
