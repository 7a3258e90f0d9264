"""Lets each namespace hold only so many sandboxes, and refuses a claim that queues for too long."""

from dataclasses import dataclass
from datetime import timedelta

from berm import NoOpinion, export
from berm.admit import Answer, Input, Limit, Policy, Refuse, Serve


@export
@dataclass
class FairShare(Policy):
    """The fields are the `settings` of policy.yaml, where they are in camelCase."""

    max_claims: int
    max_wait: timedelta

    def decide(self, input: Input) -> Answer:
        if input.lost_sandbox:
            return NoOpinion()
        if input.queued and input.waited >= self.max_wait:
            return Refuse("no place came free in time")
        # Berm does the counting, and queues the claim while the namespace is full.
        return Serve(
            f"a namespace may hold {self.max_claims} sandboxes",
            limit=Limit(self.max_claims),
            ask_again=self.max_wait - input.waited,
        )
