"""Gives up on a sandbox whose image cannot be pulled."""

from dataclasses import dataclass
from datetime import timedelta

from berm import NoOpinion, export
from berm.rollback import Answer, Input, Policy, RollBack, Wait


@export
@dataclass
class PullDeadline(Policy):
    """The fields are the `settings` of policy.yaml."""

    limit: timedelta

    def decide(self, input: Input) -> Answer:
        if input.cause != "ImagePullBackOff":
            return NoOpinion()
        if input.elapsed < self.limit:
            return Wait(self.limit - input.elapsed, "the registry may recover")
        print("giving up on", input.subject.name)
        return RollBack("the image cannot be pulled")
