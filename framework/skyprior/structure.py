"""Turn a TOML table into an attrs class, with errors in the user's terms."""

import functools
import os
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

import attrs
import cattrs
import numpy as np

from skyprior.errors import InputError, located, unknown

T = TypeVar("T")
_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    tuple: "a list",
    dict: "a table",
}


def fields(cls: type) -> tuple["attrs.Attribute[Any]", ...]:
    """A class's options, with their annotations resolved."""
    declared = attrs.fields(attrs.resolve_types(cls)) if attrs.has(cls) else ()
    return tuple(field for field in declared if field.init)


def option_names(cls: type) -> list[str]:
    """The keys that a class accepts."""
    return [field.name for field in fields(cls)]


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, other than None."""
    if typing.get_origin(annotation) not in (typing.Union, types.UnionType):
        return (annotation,)
    return tuple(member for member in typing.get_args(annotation) if member is not type(None))


def in_words(annotation: Any) -> str:
    """What a value of this type looks like in a run file."""
    words = []
    for member in alternatives(annotation):
        origin, arguments = typing.get_origin(member) or member, typing.get_args(member)
        if origin is Literal:
            words += [repr(choice) for choice in arguments]
        elif origin is tuple:
            words.append(f"a list, each item {in_words(arguments[0])}")
        else:
            words.append(_WORDS.get(origin, "a table"))
    return " or ".join(words)


def structure(cls: type[T], table: object, also: Iterable[str] = ()) -> T:
    """Build `cls`, refusing unknown keys and wrong types. `also` are keys handled elsewhere."""
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table of keys, not {table!r}.")
    known = {field.name: field for field in fields(cls)}
    for key in table:
        if key not in known:
            raise unknown("key", key, [*known, *also])
    for key, field in known.items():
        if field.default is attrs.NOTHING and key not in table:
            raise InputError(f"the key {key!r} is missing. {field.metadata.get('help', '')}")
    return cls(**{key: _value(key, value, known[key].type) for key, value in table.items()})


def _value(key: str, value: object, annotation: Any) -> Any:
    if attrs.has(annotation):
        with located(f"[{key}]"):
            return structure(annotation, value)
    if typing.get_origin(annotation) is dict and isinstance(value, Mapping):
        item_type = typing.get_args(annotation)[1]
        return {name: _value(f"{key}.{name}", item, item_type) for name, item in value.items()}
    try:
        return _converter().structure(value, annotation)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    except (TypeError, ValueError, OverflowError, cattrs.BaseValidationError):
        pass
    members = alternatives(annotation)
    if isinstance(value, str) and [typing.get_origin(member) for member in members] == [Literal]:
        raise unknown(key, value, typing.get_args(members[0]))
    raise InputError(f"{key!r} must be {in_words(annotation)}, not {value!r}.")


def _scalar(value: Any, wanted: type) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if type(value) is wanted or (is_whole and wanted in (int, float)):
        return wanted(value)
    raise TypeError


def _items(value: Any, annotation: Any) -> tuple[Any, ...]:
    items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(_converter().structure(item, typing.get_args(annotation)[0]) for item in items)


def _first_that_fits(value: Any, annotation: Any) -> Any:
    if value is None and type(None) in typing.get_args(annotation):
        return None
    for member in alternatives(annotation):
        if attrs.has(member) and isinstance(value, Mapping):
            return structure(member, value)
        if not attrs.has(member):
            try:
                return _converter().structure(value, member)
            except InputError:
                raise
            except (TypeError, ValueError, AttributeError, cattrs.BaseValidationError):
                continue
    raise TypeError


def _mapping(value: Any, _annotation: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise TypeError
    return dict(value)


@functools.cache
def _converter() -> cattrs.BaseConverter:
    """cattrs, made strict: by default it would read "no" as true and 2.5 as 2."""
    converter = cattrs.BaseConverter(detailed_validation=False)
    for scalar in (bool, int, float, str):
        converter.register_structure_hook(scalar, _scalar)
    converter.register_structure_hook_func(lambda t: typing.get_origin(t) is tuple, _items)
    converter.register_structure_hook_func(lambda t: typing.get_origin(t) is dict, _mapping)
    converter.register_structure_hook_func(lambda t: alternatives(t) != (t,), _first_that_fits)
    converter.register_structure_hook_func(lambda t: typing.get_origin(t) is Literal, _choice)
    return converter


def _choice(value: Any, annotation: Any) -> Any:
    if value not in typing.get_args(annotation):
        raise ValueError
    return value
