"""The `lifetime` hook: a sandbox was handed out. Should it go on, sleep or end?"""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta

from berm import Facts, HookPolicy, NoOpinion, Subject


@dataclass(frozen=True)
class Port:
    number: int
    since_request: timedelta
    since_byte: timedelta
    open_connections: int


@dataclass(frozen=True)
class Activity:
    """The traffic that routers have seen. Nothing is known of the time before `observed_for`."""

    observed_for: timedelta
    ports: list[Port]


@dataclass(frozen=True)
class Input:
    """A sandbox that was handed out. `wit/1.1.0/policy.wit` describes each field."""

    now: datetime
    subject: Subject
    age: timedelta
    ready_for: timedelta | None
    asleep_for: timedelta | None
    suspended: bool
    activity: Activity | None
    waiting_for_room: int
    facts: Facts

    def idle_for(
        self, *, ignore_ports: Container[int] = (), count_open_connections: bool = True
    ) -> timedelta | None:
        """How long it is known to have been ready without traffic. None if it is not ready, or unknown."""
        if self.ready_for is None or self.activity is None:
            return None
        ports = [port for port in self.activity.ports if port.number not in ignore_ports]
        if count_open_connections and any(port.open_connections for port in ports):
            return timedelta()
        quiet = [min(port.since_request, port.since_byte) for port in ports]
        return min(self.ready_for, self.activity.observed_for, *quiet)


@dataclass(frozen=True)
class Keep:
    """Leave it as it is, awake or asleep, and ask again after this long."""

    after: timedelta
    reason: str


@dataclass(frozen=True)
class Suspend:
    """Remove its pod and keep its volumes, if the template's `berm.dev/lifetime` allows that."""

    reason: str


@dataclass(frozen=True)
class Expire:
    """End it as its `shutdownTime` would, if the template's `berm.dev/lifetime` allows that."""

    reason: str


type Answer = Keep | Suspend | Expire | NoOpinion


class Policy(HookPolicy[Input, Answer]):
    """If `decide` raises an exception, Berm keeps the sandbox and asks again."""
