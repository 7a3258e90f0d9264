"""Reads a policy's settings into a dataclass, as people write YAML.

| Annotation               | Accepts                                                                  |
|--------------------------|--------------------------------------------------------------------------|
| `timedelta`              | `30s`, `1m30s`, `500ms`, `1.5h`, `0`                                     |
| `int`, `float`, `bool`   | the value, quoted or not                                                 |
| `str`                    | text, or a whole number or boolean as text                               |
| `list[T]`                | a list, or one value                                                     |
| `dict[str, T]`           | a map                                                                    |
| `T | None`               | a `T`, or nothing                                                        |
| a dataclass              | its own keys only, in camelCase. A key without a value counts as absent. |
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from datetime import timedelta
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from berm import Finding

type Reader[T] = Callable[[object, str], T]
"""Takes a value, and the JSON Pointer at which it was found."""

_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_TERM = re.compile(r"([0-9]+(?:\.[0-9]+)?) *(ms|s|m|h|d) *")
_DURATION = re.compile(f"(?:{_TERM.pattern})+")


def reader(annotation: Any) -> Reader[Any]:
    """The reader for a type. A type that settings cannot hold is an error now, and so fails the build."""
    if annotation in _SCALARS:
        return _scalar(*_SCALARS[annotation])
    if isinstance(annotation, type) and is_dataclass(annotation):
        return _record(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is list:
        return _list(reader(arguments[0]))
    if origin is dict and arguments[0] is str:
        return _map(reader(arguments[1]))
    if len(arguments) == 2 and arguments[1] is NoneType:
        read = reader(arguments[0])
        return lambda value, path: None if value is None else read(value, path)
    raise TypeError(f"settings cannot hold a {annotation}: see berm.settings")


def _scalar[T](expected: str, parse: Callable[[str], T]) -> Reader[T]:
    def read(value: object, path: str) -> T:
        # YAML has already made 1.1 of `1.10`.
        if expected == "text" and isinstance(value, float):
            raise Finding(path, "a decimal number may lose digits as text: put it in quotes")
        try:
            if isinstance(value, str | int | float):
                return parse(value if isinstance(value, str) else json.dumps(value))
        except (ValueError, KeyError, OverflowError):
            pass
        raise Finding(path, f"expected {expected}, found {json.dumps(value)}")

    return read


def _duration(text: str) -> timedelta:
    if text != "0" and not _DURATION.fullmatch(text):
        raise ValueError(text)
    terms = (timedelta(**{_UNITS[unit]: float(amount)}) for amount, unit in _TERM.findall(text))
    return sum(terms, timedelta())


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_SCALARS: dict[object, tuple[str, Callable[[str], object]]] = {
    str: ("text", str),
    int: ("a whole number", int),
    float: ("a number", _finite),
    bool: ("true or false", lambda text: {"true": True, "false": False}[text]),
    timedelta: ("a duration such as 30s or 1m30s", _duration),
}


def _list[T](item: Reader[T]) -> Reader[list[T]]:
    def read(value: object, path: str) -> list[T]:
        if not isinstance(value, list):
            return [item(value, path)]
        return [item(element, f"{path}/{index}") for index, element in enumerate(value)]

    return read


def _map[T](item: Reader[T]) -> Reader[dict[str, T]]:
    return lambda value, path: {
        key: item(entry, _join(path, key)) for key, entry in _entries(value, path).items()
    }


def _record(record: Any) -> Reader[Any]:
    hints = get_type_hints(record)
    known = {_camel_case(field.name): (field, reader(hints[field.name])) for field in fields(record)}

    def read(value: object, path: str) -> Any:
        given, arguments = _entries(value, path), {}
        for key in given:
            if key not in known:
                raise Finding(_join(path, key), f"unknown key `{key}`; known keys: {', '.join(known)}")
        for key, (field, read_field) in known.items():
            if given.get(key) not in (None, ""):
                arguments[field.name] = read_field(given[key], _join(path, key))
            elif field.default is MISSING and field.default_factory is MISSING:
                raise Finding(path, f"missing key `{key}`")
        return record(**arguments)

    return read


def _entries(value: object, path: str) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Finding(path, f"expected keys and values, found {json.dumps(value)}")
    return value


def _join(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
