"""The agent's parts, wired together."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from kartoteka_core.tenancy.principal import Tenant
from kartoteka_service.agent.agents import Agents
from kartoteka_service.agent.approvals import Approvals
from kartoteka_service.agent.loop import spans
from kartoteka_service.agent.loop.context import Context, Listener, unheard
from kartoteka_service.agent.loop.driver import drive
from kartoteka_service.agent.runs import Runs
from kartoteka_service.agent.storage.lease import leased
from kartoteka_service.agent.storage.personal import RunsAsPersonalData
from kartoteka_service.agent.storage.store import OpenRun, RunStore
from kartoteka_service.agent.toolbox.offers import Toolbox
from kartoteka_service.agent.toolbox.servers import load_servers
from kartoteka_service.agent.upkeep import Upkeep

if TYPE_CHECKING:
    from kartoteka_service.instance import Instance

RUNS_AT_ONCE = 64


class Runtime:
    def __init__(self, app: "Instance") -> None:
        self._app, core = app, app.core
        self._stopping = threading.Event()
        self.threads = ThreadPoolExecutor(RUNS_AT_ONCE, "run")
        """Runs last minutes, so they keep off the threads that serve searches."""
        self.toolbox = Toolbox(load_servers(core.settings.tool_servers))
        self.store = RunStore(core)
        self.agents = Agents(core, self.toolbox)
        self.runs = Runs(app)
        self.approvals = Approvals(app)
        self.upkeep = Upkeep(app)
        self.personal_store = RunsAsPersonalData(core, self.store)

    def drive(self, tenant: Tenant, run: OpenRun, tell: Listener = unheard) -> None:
        """For whoever has just saved the run as running, and so holds its lease."""
        core = self._app.core
        with leased(core.database, tenant, run), core.tracing.span("INTERNAL") as facts:
            drive(Context(self._app, tenant, run, tell), self._stopping)
            facts |= spans.of_run(run)

    def close(self) -> None:
        """Runs stop after their current step, and the next server to look resumes them."""
        self._stopping.set()
        self.threads.shutdown(cancel_futures=True)
