"""Follows a live job, whose capture is the folder `capture`, with `hpcdiag status`."""

import json
from typing import Callable

from .hpcdiag import Hpcdiag, Json
from .process import Process

Condition = Callable[[Json], object]


def status_when(hpcdiag: Hpcdiag, process: Process, condition: Condition) -> Json:
    """The first status of the live job for which `condition` holds."""
    seen: Json = {}

    def holds() -> object:
        result = hpcdiag("status", "capture", "--format", "json")
        seen.update(json.loads(result.stdout) if result.returncode == 0 else {})
        return seen and condition(seen)

    process.wait_until(holds)
    return seen


def groups(status: Json) -> dict[str, Json]:
    return {group["ranks"]: group for world in status["worlds"] for group in world["groups"]}


def has_waited(ranks: str, call: str, seconds: float) -> Condition:
    def holds(status: Json) -> object:
        group = groups(status).get(ranks, {})
        return group.get("call") == call and group["shortest_s"] > seconds
    return holds
