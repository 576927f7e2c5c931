"""One file can't stall or crash the process that asked, nor hold up anyone else's file."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kartoteka_core.errors import TooLarge
from kartoteka_ingestion.parse_pool import ParsePool
from kartoteka_ingestion.parsed import EmptyDocument, UnreadableFile
from kartoteka_ingestion.parsing import CAPS
from support.site import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Looks at processes in /proc")

SLOW_PAGE = b"- a\n" * 3_000_000


def stat(pid):
    """The fields of a process's status line from its state on; none if it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def is_running(pid):
    return stat(pid)[:1] not in ([], ["Z"])


def is_busy(pid):
    """Whether it has used a second of processor time, which is more than starting takes."""
    return int(stat(pid)[11]) >= os.sysconf("SC_CLK_TCK")


def children(parent):
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    return {pid for pid in pids if stat(pid)[1:2] == [str(parent)] and is_running(pid)}


@pytest.fixture
def workers():
    """The processes that have been started since the test began."""
    earlier = children(os.getpid())
    return lambda: children(os.getpid()) - earlier


def text_of(pool, text):
    return pool.parse("a.md", text.encode(), CAPS).passages[0].search_text


def test_a_worker_starts_when_needed_is_reused_and_leaves_when_idle(workers):
    pool = ParsePool(idle_seconds=1)
    assert not workers()

    assert text_of(pool, "One.") == "One."
    first = workers()
    with pytest.raises(EmptyDocument):
        text_of(pool, "# Nothing")
    assert text_of(pool, "Two.") == "Two."
    assert len(first) == 1 and workers() == first

    wait_until(lambda: not workers())
    assert text_of(pool, "Three.") == "Three."


@pytest.mark.parametrize(
    ("caps", "cause"),
    [
        (CAPS._replace(seconds=0.3), "time limit of 0.3 s"),
        (CAPS._replace(megabytes=120), "memory limit of 120 MiB"),
    ],
)
def test_a_cap_that_is_hit_is_named_and_the_next_file_is_read(caps, cause):
    pool = ParsePool(idle_seconds=1)
    with pytest.raises(TooLarge, match=cause):
        pool.parse("a.md", SLOW_PAGE, caps)
    assert text_of(pool, "Next.") == "Next."


def test_a_slow_file_holds_nobody_up_and_its_crash_is_its_own(workers):
    pool = ParsePool(idle_seconds=1)
    with ThreadPoolExecutor(4) as threads:
        slow = threads.submit(pool.parse, "slow.md", SLOW_PAGE, CAPS)
        (worker,) = wait_until(workers)

        texts = [f"Page {number}." for number in range(60)]
        assert list(threads.map(lambda text: text_of(pool, text), texts)) == texts
        assert not slow.done()

        os.kill(worker, signal.SIGSEGV)
        with pytest.raises(UnreadableFile, match="crashed"):
            slow.result()


def test_a_worker_that_died_while_idle_is_replaced(workers):
    pool = ParsePool(idle_seconds=2)
    text_of(pool, "One.")
    (worker,) = workers()
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not workers())

    assert text_of(pool, "Two.") == "Two."


def test_a_busy_worker_goes_with_its_killed_parent_and_leaves_no_file(tmp_path):
    # The script has no `__main__` guard, and the folder shadows a module that the worker needs.
    script = tmp_path / "scripts" / "unguarded.py"
    script.parent.mkdir()
    script.write_text(
        "from kartoteka_ingestion.parsing import parse\nparse('a.md', b'- a\\n' * 10_000_000)"
    )
    (tmp_path / "yaml.py").write_text("raise SystemExit(1)")
    files = set(tmp_path.rglob("*"))
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, script], cwd=tmp_path, env=environment) as parent:
        try:
            (worker,) = wait_until(lambda: children(parent.pid))
            wait_until(lambda: is_busy(worker))
        finally:
            parent.kill()

    wait_until(lambda: not is_running(worker))
    assert set(tmp_path.rglob("*")) == files


def test_asking_about_a_type_imports_no_reader():
    code = (
        "import sys; from kartoteka_ingestion.parsing import is_supported; "
        "assert is_supported('a.PDF'); "
        "assert not [m for m in sys.modules if '.readers.' in m or m in ('yaml', 'chardet')]"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
