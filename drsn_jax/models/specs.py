"""Networks, signal families and preparations as JSON: a name from a table, and the dataclass's fields."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

from drsn_jax.errors import InputError, look_up

T = TypeVar("T")
Spec = dict[str, Any]

_FLAX_FIELDS = ("name", "parent")
_JSON_TYPES = (bool, int, float, str)


def settings_of(kind_or_instance: Any) -> Spec:
    """The fields of an instance, or those of a class that have defaults.

    A field that JSON cannot hold, such as an activation function, is left out. It must then have its default.
    """
    settings = {}
    for field in dataclasses.fields(kind_or_instance):
        if field.name in _FLAX_FIELDS:
            continue
        value = field.default if isinstance(kind_or_instance, type) else getattr(kind_or_instance, field.name)
        if all(isinstance(item, _JSON_TYPES) for item in (value if isinstance(value, tuple | list) else [value])):
            settings[field.name] = tuple(value) if isinstance(value, list) else value
        elif value is not field.default:
            raise InputError(f"The setting {field.name}={value!r} cannot be saved; make it that field's default.")
    return settings


def describe(table: Mapping[str, type], instance: Any) -> Spec:
    """The spec from which `build` makes `instance` again."""
    names = {kind: name for name, kind in table.items()}
    if type(instance) not in names:
        raise InputError(f"{type(instance).__name__} cannot be saved until it is listed beside {', '.join(table)}.")
    return {"name": names[type(instance)], **settings_of(instance)}


def build(table: Mapping[str, type[T]], spec: Mapping[str, Any], what: str) -> T:
    """Make the instance that `spec` describes. Lists become tuples, so that `jit` can hash it."""
    kind = look_up(table, spec["name"], what)
    settings = {key: tuple(value) if isinstance(value, list) else value for key, value in spec.items() if key != "name"}
    known = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    if stray := settings.keys() - known:
        raise InputError(
            f"The {what} {spec['name']!r} has no setting {min(stray)!r}; start from a config that uses it."
        )
    return kind(**settings)
