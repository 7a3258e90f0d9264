"""The `admit` hook: a claim wants a sandbox. May it have one, and on what terms?"""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Annotated

from berm import Facts, HookPolicy, NoOpinion, Subject


@dataclass(frozen=True)
class Pool:
    replicas: int
    ready: int
    starting: int


@dataclass(frozen=True)
class Candidate:
    """A ready member that the claim could take."""

    name: str
    age: timedelta
    node: str | None
    node_labels: dict[str, str]
    claims_on_node: int
    revision: str


@dataclass(frozen=True)
class Input:
    """A claim without a Sandbox. `wit/1.1.0/policy.wit` describes each field."""

    now: datetime
    subject: Subject
    waited: timedelta
    queued: bool
    can_start_warm: bool
    lost_sandbox: bool
    pool: Pool
    waiting_ahead: int
    candidates: list[Candidate]
    facts: Facts


@dataclass(frozen=True)
class Limit:
    """The claim waits while `max_claims` others hold a Sandbox. Berm does the counting."""

    max_claims: int
    group: str | None = None
    """Counts the namespace's claims that were served under this name. None counts them all."""


@dataclass(frozen=True, kw_only=True)
class Size:
    """Quantities for the first container, such as `500m` and `2Gi`. None keeps the template's."""

    cpu: str | None = None
    memory: str | None = None


@dataclass(frozen=True)
class Serve:
    """Give it a Sandbox, as soon as these terms allow."""

    reason: str
    _: KW_ONLY
    cold: bool = True
    """Whether it may start a Sandbox of its own. If not, it waits for a ready member."""
    member: str | None = None
    """The name of the candidate that it prefers."""
    priority: Annotated[int, range(-(2**31), 2**31)] = 0
    """Among queued claims, the highest goes first, and then the oldest."""
    limit: Limit | None = None
    size: Size | None = None
    """The template's `berm.dev/max-size` caps it, and without that it is vetoed."""
    ask_again: timedelta | None = None
    """When to be asked again, if it still waits then."""


@dataclass(frozen=True)
class Wait:
    """Keep it queued, and ask again after this long."""

    after: timedelta
    reason: str


@dataclass(frozen=True)
class Refuse:
    """Fail it, until its `berm.dev/retry` changes."""

    reason: str


type Answer = Serve | Wait | Refuse | NoOpinion


class Policy(HookPolicy[Input, Answer]):
    """If `decide` raises an exception, the claim waits and Berm asks again."""
