"""What the encoder needs to know about the machine."""

import math
import os
import platform
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, capped by its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = _read(cgroup / "cpu.max") or " ".join(
        _read(cgroup / "cpu" / f"cpu.cfs_{part}_us") for part in ("quota", "period")
    )
    match limit.split():
        case [quota, period] if quota.isdigit():  # "max" and "-1" stand for no limit
            return min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


def busy_threads() -> float:
    """Those on the whole machine that want a core now, this one included. Infinite if unknown."""
    try:
        with open("/proc/loadavg", "rb", buffering=0) as load:
            return int(load.read(128).split()[3].partition(b"/")[0]) or math.inf
    except OSError:
        return math.inf


def give_way() -> None:
    """Lower this thread's priority, so that a request gets a core at once during an ingest."""
    if sys.platform == "linux":  # elsewhere it would lower the whole process
        with suppress(PermissionError):
            os.nice(5)


def machine_traits() -> list[str]:
    """All that decides which variant of a model is right here; a cache may move between hosts."""
    instructions = re.search(
        r"^(?:flags|Features)\s*:.*", _read(Path("/proc/cpuinfo")), re.MULTILINE
    )
    traits = [platform.machine(), instructions[0] if instructions else platform.processor()]
    if Path("/dev/nvidiactl").exists():
        # Only a CUDA build of torch can use the card. This file names the build without an import.
        torch = find_spec("torch")
        traits.append(
            _read(Path(torch.origin).with_name("version.py")) if torch and torch.origin else ""
        )
    return traits


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
