"""Lets a sandbox turn ready only on a listed node.

This is a check behind the scheduler, not a way to steer it: give the template a node selector too.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from berm import Finding, NoOpinion, export
from berm.snapshot import Answer, Input, Policy, Reject


@export
@dataclass
class ListedNodes(Policy):
    nodes: list[str]
    """Names, in which `*` and `?` are wildcards."""

    def check(self) -> list[Finding]:
        if not self.nodes:
            raise Finding("/nodes", "with no node listed, no sandbox could turn ready")
        if "*" in self.nodes:
            return [Finding("/nodes", "`*` admits every node")]
        return []

    def decide(self, input: Input) -> Answer:
        if input.proposed != "ready":
            return NoOpinion()
        node = input.pod.node
        if node is None:
            return Reject("the pod has no node")
        if not any(fnmatchcase(node, pattern) for pattern in self.nodes):
            print(f"{input.subject.namespace}/{input.subject.name} runs on {node}")
            return Reject(f"the node {node} is not listed")
        # `Accept` would keep later policies from having their say.
        return NoOpinion()
