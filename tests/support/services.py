"""Real PostgreSQL and Vault on loopback, set up by the scripts that docker-compose.yml uses.

With KARTOTEKA_TEST_STORES=shared, each data folder of a test gets a database and a Vault path.
"""

import atexit
import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from base64 import b64decode
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path

import httpx2

SHARED = os.environ.get("KARTOTEKA_TEST_STORES") == "shared"
DEPLOY = Path(__file__).parents[2] / "deploy"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service:
    """A process with its children, which can be killed and started again on the same files."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.log = Path(tempfile.mkstemp(prefix="kartoteka-service-")[1])

    def start(self):
        deadline = time.monotonic() + 180
        while not (self.process and self.ready()):
            # PostgreSQL refuses to start until the children of a killed one have gone.
            if self.process is None or self.process.poll() is not None:
                with self.log.open("ab") as log:
                    self.process = self.launch(stdout=log, stderr=log)
            assert time.monotonic() < deadline, self.log.read_text()[-3000:]
            time.sleep(0.1)

    def stop(self, how=signal.SIGINT):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(120)
            self.process = None

    def close(self):
        self.stop()
        self.log.unlink()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Service):
    def __init__(self, folder, *options):
        super().__init__(folder)
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        self.bin = debian[-1] if debian else Path(shutil.which("initdb")).resolve().parent
        self.options, self.data = options, folder / "data"
        self.password, self._admin_password = secrets.token_hex(16), secrets.token_hex(16)
        # It refuses to run as root.
        self._as = {"cwd": folder} | ({"user": "nobody"} if os.getuid() == 0 else {})
        folder.mkdir(exist_ok=True)
        if os.getuid() == 0:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(self._admin_password)
        (folder / "password").chmod(0o644)
        setup = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--no-sync"]
        command = [self.bin / "initdb", *setup, "--locale=C", "--wal-segsize=1", self.data]
        subprocess.run(command, check=True, capture_output=True, **self._as)
        self.start()
        self.run(DEPLOY / "database.sh")

    def launch(self, **output):
        address = [f"--port={self.port}", "--listen_addresses=127.0.0.1", "-k", ""]
        command = [self.bin / "postgres", "-D", self.data, *address, *self.options]
        return subprocess.Popen(command, **self._as, **output)

    def ready(self):
        return self.run("pg_isready", check=False).returncode == 0

    def run(self, *command, check=True):
        """One of PostgreSQL's programs, as its superuser."""
        env = {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.port),
            "PGUSER": "postgres",
            "PGPASSWORD": self._admin_password,
            "KARTOTEKA_DATABASE_PASSWORD": self.password,
        }
        return subprocess.run(command, env=env, check=check, capture_output=True, text=True)

    def url(self, database="kartoteka", *, superuser=False):
        role = f"postgres:{self._admin_password}" if superuser else f"kartoteka:{self.password}"
        return f"postgresql://{role}@127.0.0.1:{self.port}/{database}"

    def create(self, database):
        self.run("createdb", "--owner=kartoteka", "--template=template0", "-E", "UTF8", database)


class Vault(Service):
    def __init__(self, folder):
        super().__init__(folder)
        assert shutil.which("vault"), "Put `vault` on the PATH. docs/production.md says how."
        self.url, self.token = f"http://127.0.0.1:{self.port}", secrets.token_hex(24)
        self.data, self.seal = folder / "data", folder / "seal"
        for one in (self.data, self.seal):
            one.mkdir(parents=True)
        # So that a test can read its storage as someone with the unseal key would.
        (self.seal / "raw.hcl").write_text("raw_storage_endpoint = true")
        self._http = httpx2.Client(base_url=f"{self.url}/v1", trust_env=False, timeout=60)
        self.start()

    def launch(self, **output):
        where = [self.data, self.seal, f"127.0.0.1:{self.port}", f"-config={self.seal}/raw.hcl"]
        env = {"PATH": os.environ["PATH"], "HOME": self.seal, "KARTOTEKA_VAULT_TOKEN": self.token}
        return subprocess.Popen([DEPLOY / "key-service.sh", *where], env=env, **output)

    def ready(self):
        with suppress(httpx2.TransportError):
            headers = {"X-Vault-Token": self.token}
            return self._http.get("kartoteka/config", headers=headers).is_success

    @property
    def root_token(self):
        return (self.seal / "unseal").read_text().split("Root Token: ")[1].split()[0]

    def as_root(self, method, path, **body):
        headers = {"X-Vault-Token": self.root_token}
        return self._http.request(method, path, json=body or None, headers=headers)

    def decrypted(self, folder="logical/"):
        """Every entry that is in its storage, whether or not the API still leads to it."""
        for name in self.as_root("LIST", f"sys/raw/{folder}").json()["data"]["keys"]:
            if name.endswith("/"):
                yield from self.decrypted(folder + name)
            else:
                path = f"sys/raw/{folder}{name}?compressed=false&encoding=base64"
                yield b64decode(self.as_root("GET", path).json()["data"]["value"])


class Services:
    def __init__(self, *postgres_options, folder=None):
        # Not under pytest's own folder, which PostgreSQL's user may not enter.
        self.folder = Path(tempfile.mkdtemp(prefix="kartoteka-services-", dir=folder))
        self.folder.chmod(0o711)
        self._instances = set()
        with ExitStack() as started:
            started.callback(shutil.rmtree, self.folder)
            self.vault = started.enter_context(closing(Vault(self.folder / "vault")))
            postgres = Postgres(self.folder / "postgres", *postgres_options)
            self.postgres = started.enter_context(closing(postgres))
            self.close = started.pop_all().close

    def settings(self, instance):
        """Empty stores at first. The same name, such as a data folder, gives the same again."""
        name = "k" + hashlib.sha256(str(instance).encode()).hexdigest()[:20]
        if name not in self._instances:
            self.postgres.create(name)
            self._instances.add(name)
        return {
            "database_url": self.postgres.url(name),
            "vault_url": self.vault.url,
            "vault_token": self.vault.token,
            "vault_path": f"kartoteka/{name}",
        }

    def variables(self, instance):
        return as_variables(self.settings(instance))


def as_variables(settings):
    return {f"KARTOTEKA_{name.upper()}": value for name, value in settings.items()}


@cache
def services():
    """One pair for the whole run. A test that stops or searches them starts its own."""
    started = Services("--fsync=off", "--max_connections=300")
    atexit.register(started.close)
    return started


def stores_for(data):
    return services().settings(data) if SHARED else {}


def end_job_leases(data):
    """Skips the half minute for which a killed process keeps its jobs on shared stores."""
    if SHARED:
        database = stores_for(data)["database_url"].rpartition("/")[2]
        update = "UPDATE jobs SET due_at = created_at WHERE status = 'running'"
        services().postgres.run("psql", database, "--command", update)
