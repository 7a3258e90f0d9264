"""Believes that a pod is ready once it has stayed so, unless it keeps restarting."""

from dataclasses import dataclass
from datetime import timedelta

from berm import NoOpinion, export
from berm.snapshot import Accept, Answer, Defer, Input, Policy, Reject


@export
@dataclass
class Steady(Policy):
    """The fields are the `settings` of policy.yaml, where they are in camelCase."""

    min_ready: timedelta
    max_restarts: int

    def decide(self, input: Input) -> Answer:
        if input.proposed != "ready":
            return NoOpinion()
        for container in input.pod.containers:
            if container.restart_count > self.max_restarts:
                return Reject(f"{container.name} keeps restarting")
        ready = input.pod.condition("Ready")
        age = ready.age if ready else timedelta()
        if age < self.min_ready:
            return Defer(self.min_ready - age, "the pod only just turned ready")
        return Accept("the pod has stayed ready")
