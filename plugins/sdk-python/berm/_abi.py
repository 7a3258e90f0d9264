"""Converts between this package's types and the bindings that componentize-py generates."""

from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import UTC, datetime, timedelta
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from berm import NoOpinion, rollback, scale, snapshot

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def lifter(annotation: Any) -> Callable[[Any], Any]:
    """What turns a value of the bindings into this type. Records have the same field names in both."""
    if annotation is timedelta:
        return lambda millis: millis * _MILLISECOND
    if annotation is datetime:
        return lambda millis: _EPOCH + millis * _MILLISECOND
    if isinstance(annotation, type) and is_dataclass(annotation):
        parts = [(name, lifter(hint)) for name, hint in get_type_hints(annotation).items()]
        return lambda record: annotation(*[lift(getattr(record, name)) for name, lift in parts])
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is dict:
        return dict
    if origin is list:
        item = lifter(arguments[0])
        return lambda items: [item(each) for each in items]
    if NoneType in arguments:
        some = lifter(arguments[0])
        return lambda value: None if value is None else some(value)
    return lambda value: value


def lower(answer: object, hook: str, wit: Any) -> Any:
    """An answer as the hook's bindings spell it. A wrong value is an error here, and a bare trap later."""
    match hook, answer:
        case _, NoOpinion(ask_again):
            return wit.Answer_NoOpinion(None if ask_again is None else _millis(ask_again))
        case "rollback", rollback.Wait(after, reason):
            decision = [wit.Action_Wait(_millis(after))]
        case "rollback", rollback.Retry(after, reason):
            decision = [wit.Action_Retry(_millis(after))]
        case "rollback", rollback.RollBack(reason):
            decision = [wit.Action_RollBack()]
        case "snapshot", snapshot.Accept(reason):
            decision = [wit.Action_Accept()]
        case "snapshot", snapshot.Defer(after, reason):
            decision = [wit.Action_Defer(_millis(after))]
        case "snapshot", snapshot.Reject(reason):
            decision = [wit.Action_Reject()]
        case "scale", scale.Scale(target, reason, max_create, ask_again):
            decision = [
                _count("target", target),
                None if max_create is None else _count("max_create", max_create),
                None if ask_again is None else _millis(ask_again),
            ]
        case _:
            raise TypeError(f"decide returned {answer!r}, which is no answer of the {hook} hook")
    return wit.Answer_Verdict(wit.Verdict(*decision, reason=str(reason), facts=[]))


def _millis(duration: object) -> int:
    if not isinstance(duration, timedelta):
        raise TypeError(f"a delay must be a timedelta, not {duration!r}")
    # Up, so that a plugin is never woken just before the moment that it waits for.
    return max(0, -(-duration // _MILLISECOND))


def _count(name: str, value: object) -> int:
    if not isinstance(value, int) or not 0 <= value < 2**32:
        raise ValueError(f"{name} must be a whole number from 0 to {2**32 - 1}, not {value!r}")
    return value
