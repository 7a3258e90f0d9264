"""Converts between this package's types and the bindings that componentize-py generates."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from types import NoneType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from berm import Facts, NoOpinion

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
    if annotation is Facts:
        return Facts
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
    if isinstance(answer, NoOpinion):
        return wit.Answer_NoOpinion(None if answer.ask_again is None else _millis(answer.ask_again))
    verdicts = get_args(import_module(f"berm.{hook}").Answer.__value__)
    verdict = next((verdict for verdict in verdicts if isinstance(answer, verdict)), None)
    if verdict is None:
        raise TypeError(f"decide returned {answer!r}, which is no answer of the {hook} hook")
    values = _lower_fields(verdict, answer, wit)
    reason = values.pop("reason")
    # A verdict's class is named after its case of `action`. Without one, its fields are the verdict's.
    if action := getattr(wit, f"Action_{verdict.__name__}", None):
        payload: Any = get_type_hints(action).get("value")
        is_record = hasattr(payload, "__dataclass_fields__")
        values = {"action": action(payload(**values)) if is_record else action(*values.values())}
    return wit.Answer_Verdict(wit.Verdict(**values, reason=reason, facts=[]))


def _lower_fields(record: Any, value: object, wit: Any) -> dict[str, object]:
    return {it.name: _lower_field(it.name, it.type, getattr(value, it.name), wit) for it in fields(record)}


def _lower_field(name: str, annotation: Any, value: object, wit: Any) -> object:
    arguments = get_args(annotation)
    if NoneType in arguments:
        return None if value is None else _lower_field(name, arguments[0], value, wit)
    if annotation is timedelta:
        return _millis(value)
    if annotation is int or get_origin(annotation) is Annotated:
        return _whole(name, value, arguments[1] if arguments else range(2**32))
    if name == "reason":
        return str(value)
    if not isinstance(value, annotation):
        raise TypeError(f"{name} must be a {annotation.__name__}, not {value!r}")
    if is_dataclass(value):
        return getattr(wit, annotation.__name__)(**_lower_fields(annotation, value, wit))
    return value


def _millis(duration: object) -> int:
    if not isinstance(duration, timedelta):
        raise TypeError(f"a delay must be a timedelta, not {duration!r}")
    # Up, so that a plugin is never woken just before the moment that it waits for.
    return max(0, -(-duration // _MILLISECOND))


def _whole(name: str, value: object, allowed: range) -> int:
    if not isinstance(value, int) or not allowed.start <= value < allowed.stop:
        bounds = f"from {allowed.start} to {allowed.stop - 1}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")
    return value
