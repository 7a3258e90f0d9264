"""Write policy plugins for Berm in Python.

A plugin is one dataclass in `plugin.py`, marked with `export`. It derives from the `Policy` of one
hook: `berm.rollback`, `berm.snapshot` or `berm.scale`. Its fields are the policy's settings, which
are read as `berm.settings` describes.

A plugin has no clock, network, files or randomness, and remembers nothing between calls. Take the
time from the input's `now`, and import at the top of the file. `print` writes to the controller's log.
"""

from dataclasses import dataclass
from datetime import timedelta

__all__ = ["Finding", "NoOpinion", "Subject", "export"]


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
        """Looks the settings over. Raise a finding to reject them; those returned are warnings."""
        return []


exported: list[type[BasePolicy]] = []


def export[P: BasePolicy](policy: type[P]) -> type[P]:
    """Makes this class the plugin."""
    exported.append(policy)
    return policy
