"""One SQLite file, with real transactions and deletes that overwrite."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, cast

from sqlalchemy import Connection, NullPool, Select, create_engine
from sqlalchemy.exc import OperationalError

from kartoteka_core.errors import Unavailable
from kartoteka_core.limits.turns import Turns, urgent
from kartoteka_core.storage.compiled import Compiled
from kartoteka_core.storage.sql import EVERY_TENANT, PATIENCE_SECONDS, SqlStore

MOST_IDLE = 16


class SqliteFile(SqlStore):
    def __init__(self, path: Path, journal: Literal["WAL", "DELETE"]) -> None:
        super().__init__(str(path))
        self.path, self._journal = path, journal
        path.touch(mode=0o600)
        self._engine = create_engine(
            f"sqlite:///{path.name}",
            creator=self._connect,
            hide_parameters=True,
            poolclass=NullPool,
        )
        # Taking a connection from SQLAlchemy's pool and giving it back costs more than a query.
        self._idle: deque[Connection] = deque()
        self._compiled = lru_cache(512)(partial(Compiled, dialect=self._engine.dialect))
        self._writers = Turns(1, each=1)
        self._writing: int | None = None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            f"PRAGMA journal_mode={self._journal}; PRAGMA synchronous=FULL; "
            "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY;"
        )
        return connection

    @contextmanager
    def read(self, tenant_id: str = EVERY_TENANT) -> Iterator[Connection]:
        with self._begin("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self, tenant_id: str = EVERY_TENANT, *, synced: bool = True) -> Iterator[Connection]:
        level = "NORMAL" if self._journal == "WAL" and not synced else "FULL"
        begin = (f"PRAGMA synchronous={level}", "BEGIN IMMEDIATE")
        with self.in_a_row(), self._begin(*begin) as connection:
            connection.begin()
            yield connection
            connection.commit()

    @contextmanager
    def in_a_row(self) -> Iterator[None]:
        """Writers queue here, because SQLite's own wait is a sleep that serves nobody in order.

        Urgent ones have a line of their own, which gets every other turn.
        """
        if self._writing == threading.get_ident():
            yield
            return
        with self._writers.of("urgent" if urgent.get() else "other"):
            self._writing = threading.get_ident()
            try:
                yield
            finally:
                self._writing = None

    def fetch(
        self, connection: Connection, query: Select[Any], values: Mapping[str, Any]
    ) -> Sequence[Any]:
        if (compiled := self._compiled(query)).varies:
            return super().fetch(connection, query, values)
        return compiled.run(_driver(connection), values)

    @contextmanager
    def _begin(self, *statements: str) -> Iterator[Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._engine.connect()
            try:
                for statement in statements:
                    _driver(connection).execute(statement)
                yield connection
            finally:
                self._give_back(connection)
        except (OperationalError, sqlite3.OperationalError) as error:
            cause = getattr(error, "orig", error)
            raise Unavailable(f"Can't use {self.path.name}: {cause}. Try again.") from error

    def _give_back(self, connection: Connection) -> None:
        connection.rollback()
        if connection.invalidated or len(self._idle) >= MOST_IDLE:
            connection.close()
        else:
            # SQLAlchemy rolls back only what it has had a part in.
            _driver(connection).rollback()
            self._idle.append(connection)

    def scrub(self) -> None:
        """Make what was deleted leave the disk: quick for the data, thorough for the small key file."""
        if self._journal == "DELETE":
            self.rewrite()
        else:
            self._empty_log()

    def rewrite(self) -> None:
        """Also drop the copies that rebalancing a page left behind, which a delete doesn't reach."""
        with self.in_a_row(), closing(self._connect()) as connection:
            connection.execute("VACUUM")
        if self._journal == "WAL":
            self._empty_log()

    def _empty_log(self) -> None:
        with self.in_a_row(), closing(self._connect()) as connection:
            deadline = time.monotonic() + PATIENCE_SECONDS
            # With a reader open, a checkpoint reports that it is busy and raises nothing.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise Unavailable("A long read keeps deleted data on disk. Try again.")
                time.sleep(0.01)

    def copy_to(self, target: Path) -> None:
        """A consistent copy that holds live rows only."""
        with closing(self._connect()) as connection:
            connection.execute("VACUUM INTO ?", (str(target),))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast("sqlite3.Connection", connection.connection.dbapi_connection)
