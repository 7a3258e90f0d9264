"""Puts a sandbox to sleep once it has had no traffic for a while."""

from dataclasses import dataclass
from datetime import timedelta

from berm import NoOpinion, export
from berm.lifetime import Answer, Input, Keep, Policy, Suspend


@export
@dataclass
class Nap(Policy):
    """The fields are the `settings` of policy.yaml, where they are in camelCase."""

    suspend_after: timedelta

    def decide(self, input: Input) -> Answer:
        # It counts at most from when the sandbox turned ready, so one that wakes stays awake.
        idle = input.idle_for()
        if idle is None:
            return NoOpinion(self.suspend_after)
        if idle < self.suspend_after:
            return Keep(self.suspend_after - idle, "it may be in use")
        return Suspend("nobody uses it")
