"""A real instance on a data folder, served on loopback, and the ways in to it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from kartoteka import Client
from kartoteka_core.settings import Settings
from kartoteka_core.storage import backups, shared
from kartoteka_core.storage.folder import DataFolder
from kartoteka_core.tenancy.keys import KeyRequest
from kartoteka_core.tenancy.principal import Principal
from kartoteka_service.http.server import open_server
from support.services import as_variables, stores_for

KARTOTEKA = str(Path(sys.executable).with_name("kartoteka"))


class Site:
    """A server in this process: `instance` reaches its parts, `client` its API."""

    def __init__(self, server):
        self.url, self.instance = server.url, server.instance
        self.core = server.instance.core
        self.lanes = server.lanes
        self.data = self.core.settings.data

    def admin(self, tenant):
        """A principal for calling the domain directly. The tenant is made if it is new."""
        self.core.tenants.create(tenant)
        return Principal.unlimited(self.core.tenants.by_name(tenant))

    def key(self, tenant, *roles, **fields):
        request = KeyRequest(roles=roles or ["admin"], **fields)
        return self.core.keys.create(self.admin(tenant), request).key

    def client(self, tenant, *roles, **fields):
        """Takes `groups=` and `subject=`. Use `.request` for answers, and `.http` for statuses."""
        return Client(self.url, self.key(tenant, *roles, **fields))


@contextmanager
def open_site(data, **settings):
    opened = open_server(Settings(data=data, **stores_for(data) | settings), "127.0.0.1", 0)
    with opened as server, server.in_background():
        yield Site(server)


def restore_into(data, archive, keys):
    settings, folder = Settings(data=data, **stores_for(data)), DataFolder(data)
    data.mkdir(exist_ok=True)
    if settings.shared:
        shared.restore(settings, archive, keys, folder)
    else:
        backups.restore(archive, keys, folder)


class Cli:
    """The installed command, on one data folder."""

    def __init__(self, data, **variables):
        self.data = data
        stores = {} if "KARTOTEKA_URL" in variables else as_variables(stores_for(data))
        self.env = {**os.environ, "KARTOTEKA_DATA": str(data), **stores, **variables}

    def run(self, *arguments, **options):
        command = [KARTOTEKA, *map(str, arguments)]
        options = {"input": "", "timeout": 600, **options}
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, check=False, **options
        )

    def json(self, *arguments, status=0):
        done = self.run(*arguments, "--json")
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    @contextmanager
    def serving(self, command=(KARTOTEKA,), role=("serve",)):
        """A server process, with its `url`. Its output is added to `server.log` beside the data."""
        address = self.data / "server.json"
        address.unlink(missing_ok=True)
        log = self.data.with_name("server.log")
        with log.open("ab") as output:
            process = subprocess.Popen(
                [*command, *role, "--port", "0"], env=self.env, stdout=output, stderr=output
            )
        try:
            wait_until(lambda: address.exists() or process.poll() is not None, seconds=600)
            assert process.poll() is None, log.read_text()
            process.url = json.loads(address.read_text())["url"]
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(60)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
