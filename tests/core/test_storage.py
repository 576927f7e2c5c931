import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta, timezone

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import bindparam

from kartoteka_core.core import Core
from kartoteka_core.errors import Unavailable
from kartoteka_core.limits.turns import urgent
from kartoteka_core.settings import Settings
from kartoteka_core.storage import keyfile
from kartoteka_core.storage.database import prepare
from kartoteka_core.storage.sqlite import SqliteFile
from kartoteka_core.storage.tables import Table, TenantOwned, TenantRow
from kartoteka_core.tenancy.keys import KeyRow
from support.site import wait_until


def test_migrations_make_the_tables_that_the_code_uses(site, tmp_path):
    stores = [
        (site.core.database.file, Table.metadata),
        (keyfile.KeyFile(tmp_path / "keys.db").file, keyfile.metadata),
    ]
    for file, metadata in stores:
        with file.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_every_table_belongs_to_a_tenant(site):
    owned = {m.local_table for m in Table.registry.mappers if issubclass(m.class_, TenantOwned)}
    assert set(Table.metadata.sorted_tables) - owned == {TenantRow.__table__}


def test_rows_cannot_be_read_changed_or_planted_across_tenants(site, tenant):
    site.key(tenant)
    own, other = site.admin(tenant).tenant, site.admin(f"{tenant}-other").tenant
    with site.core.database.write(other) as tx:
        rows = tx.rows(KeyRow).where((KeyRow.tenant_id == own.id) | (KeyRow.id != ""))
        assert (rows.all(), rows.count(), rows.update(label="x"), rows.delete()) == ([], 0, 0, 0)
    with site.core.database.write(own) as tx:
        tx.rows(KeyRow).update(tenant_id=other.id)
        assert tx.rows(KeyRow).count() == 1


def test_a_failed_transaction_leaves_nothing(site, tenant):
    site.key(tenant)
    own = site.admin(tenant).tenant
    with pytest.raises(ZeroDivisionError), site.core.database.write(own) as tx:
        raise ZeroDivisionError(tx.rows(KeyRow).delete())
    with site.core.database.read(own) as tx:
        assert tx.rows(KeyRow).count() == 1


def test_a_prepared_query_answers_as_one_that_is_built_each_time(site, tenant):
    site.key(tenant)
    columns = (KeyRow.id, KeyRow.roles, KeyRow.created_at, KeyRow.revoked_at, KeyRow.id != "")
    older = prepare(
        KeyRow,
        lambda rows: rows.where(KeyRow.created_at <= bindparam("at")).limit(3).selection(*columns),
    )
    with site.core.database.read(site.admin(tenant).tenant) as tx:
        [expected] = tx.rows(KeyRow).values(*columns)
        at = expected.created_at.astimezone(timezone(timedelta(hours=-5)))
        [row] = tx.run(older, at=at)
        assert (tuple(row), row.roles) == (tuple(expected), expected.roles)
        assert tx.run(older, at=at - timedelta(microseconds=1)) == []


def test_a_read_sees_one_moment_and_the_next_read_a_later_one(site, tenant):
    ids, own = prepare(KeyRow, lambda rows: rows.selection(KeyRow.id)), site.admin(tenant).tenant
    with site.core.database.read(own) as tx:
        assert tx.run(ids) == []
        site.key(tenant)
        assert (tx.run(ids), tx.rows(KeyRow).count(), tx.run(ids)) == ([], 0, [])
    with site.core.database.read(own) as tx:
        assert len(tx.run(ids)) == 1


def test_data_from_a_newer_release_is_refused(tmp_path):
    Core(Settings(data=tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "kartoteka.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Unavailable, match="newer Kartoteka"):
        Core(Settings(data=tmp_path))


def test_a_lost_key_file_is_not_silently_replaced(tmp_path):
    Core(Settings(data=tmp_path)).close()
    (tmp_path / "keys.db").unlink()
    with pytest.raises(Unavailable, match="keys.db is missing"):
        Core(Settings(data=tmp_path))


def test_an_urgent_write_does_not_wait_for_the_whole_queue(tmp_path):
    file, order = SqliteFile(tmp_path / "data.db", "WAL"), []

    def write(name):
        urgent.set(name == "urgent")
        with file.write():
            order.append(name)

    with closing(file), ThreadPoolExecutor(5) as pool, file.write():
        for queued, name in enumerate([*"abcd", "urgent"], 1):
            pool.submit(write, name)
            wait_until(lambda queued=queued: file._writers.waiting() == queued)

    assert order == ["a", "urgent", "b", "c", "d"]
