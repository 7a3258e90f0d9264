"""Write policy plugins for Berm in Python.

A plugin is one dataclass in `plugin.py`, marked with `export`. It derives from the `Policy` of one
hook: `berm.rollback`, `berm.snapshot`, `berm.scale`, `berm.admit` or `berm.lifetime`. Its fields are
the policy's settings, which are read as `berm.settings` describes.

A plugin has no clock, network, files or randomness, and remembers nothing between calls. Take the
time from the input's `now`, and import at the top of the file. `print` writes to the controller's log.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

__all__ = ["ContainerFacts", "Facts", "Finding", "NoOpinion", "Subject", "export"]


@dataclass(frozen=True)
class Subject:
    """What a question is about: the claim where there is one, else the Sandbox. For `scale`, the pool."""

    kind: str
    namespace: str
    """The only field that a tenant cannot choose."""
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    template: str | None
    pool: str | None


@dataclass(frozen=True)
class ContainerFacts:
    """One of a pod's containers."""

    name: str
    restart_count: int
    last_exit_code: int | None
    """Its exit code if it has ended, or else that of its previous run."""
    last_reason: str | None
    """The reason of that exit, such as `OOMKilled`."""
    memory_limit: int | None
    """In bytes."""


class Facts(dict[str, str]):
    """Further inputs, as names and JSON text. Each fact that this SDK knows is also a property."""

    @property
    def disruption(self) -> str | None:
        """For `rollback` and `snapshot`: the reason of the pod's condition `DisruptionTarget`."""
        reason: str | None = self._decoded("disruption")
        return reason

    @property
    def node(self) -> str | None:
        """For `rollback` and `snapshot`: the name of the pod's node."""
        name: str | None = self._decoded("node")
        return name

    @property
    def node_labels(self) -> dict[str, str]:
        """For `rollback` and `snapshot`: those labels of that node which `--node-labels` names."""
        return self._decoded("nodeLabels") or {}

    @property
    def containers(self) -> list[ContainerFacts]:
        """For `rollback` and `snapshot`: the containers that the node reports on, init containers first."""
        keys = ["name", "restartCount", "lastExitCode", "lastReason", "memoryLimit"]
        return [ContainerFacts(*map(each.get, keys)) for each in self._decoded("containers") or []]

    @property
    def launch(self) -> str | None:
        """For `rollback` and `snapshot`: `warm` or `cold`, once a claim has a Sandbox."""
        launch: str | None = self._decoded("launch")
        return launch

    @property
    def waiting_claims(self) -> int:
        """For `scale`: the pool's claims that have yet to be served."""
        return self._decoded("waitingClaims") or 0

    @property
    def refused_members(self) -> int:
        """For `scale`: the members that the API server refuses a pod, a volume or a Service."""
        return self._decoded("refusedMembers") or 0

    @property
    def rollout(self) -> str | None:
        """For `scale`, in a gradual pool: `Complete`, `Canary`, `Replacing` or `RolledBack`."""
        state: str | None = self._decoded("rollout")
        return state

    @property
    def truncated(self) -> bool:
        """Whether Berm left out some labels, annotations or other text, since there was too much."""
        return bool(self._decoded("truncated"))

    def _decoded(self, name: str) -> Any:
        return json.loads(self.get(name, "null"))


@dataclass(frozen=True)
class NoOpinion:
    """Leave it to the next policy."""

    ask_again: timedelta | None = None


class Finding(Exception):
    """Something that is wrong or doubtful at `path`, a JSON Pointer into the settings."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(f"settings{path}: {message}")
        self.path = path
        self.message = message


class BasePolicy:
    """What the policies of all hooks share."""

    def check(self) -> list[Finding]:
        """Checks the settings. Raise a finding to reject them; those returned are warnings."""
        return []


class HookPolicy[Input, Answer](BasePolicy, ABC):
    """The base of each hook's `Policy`."""

    @abstractmethod
    def decide(self, input: Input) -> Answer:
        """Answers one question."""


exported: list[type[BasePolicy]] = []


def export[P: BasePolicy](policy: type[P]) -> type[P]:
    """Makes this class the plugin."""
    exported.append(policy)
    return policy
