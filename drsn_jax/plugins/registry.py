"""Finding a user's own code by the name that a config or a saved model gives it.

A name is looked up among what was registered, and then in the user's own modules that are already imported. A lookup
never imports anything and never searches a library, so opening a model runs no code that the user did not load.
"""

import importlib.util
import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from drsn_jax.errors import InputError

T = TypeVar("T")

_registered: dict[str, Any] = {}
_last_found: dict[str, Any] = {}


def register(code: T, name: str | None = None) -> T:
    """Make `code` known by `name`, by default its own. It may be used as a decorator.

    What your own files define at their top level is found without this.
    """
    name = name or getattr(code, "__name__", "")
    if not name.isidentifier():
        raise InputError("A lambda or a partial has no name to be saved by; give it one with drsn.register(it, name).")
    _registered[name] = code
    return code


def register_definitions(namespace: Mapping[str, Any]) -> None:
    """Register the functions and classes that a file defines, given its globals."""
    _registered.update({name: code for name, code in namespace.items() if _defines(namespace, name)})


def import_file(path: Path) -> None:
    """Run a Python file as a module, and register what it defines. Its folder's other files can then be imported."""
    name = f"{path.stem}_imported" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"There is no Python file {path}; give --import the path of a .py file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{path} could not be imported: {error!r}") from error
    register_definitions(vars(module))


def find(table: Mapping[str, Any], name: Any, what: str) -> Any:
    """`table[name]`, or else the user's code of that name. Code that is given in place of a name is returned."""
    if callable(name):
        return name
    if isinstance(name, str) and name in table:
        return table[name]
    found = [_registered[name]] if name in _registered else _in_own_modules(str(name))
    if len(found) > 1:
        raise InputError(f"Several of your modules define the {what} {name!r}; choose one with drsn.register.")
    if not found:
        raise InputError(
            f"Unknown {what} {name!r}; choose from {', '.join(table)}. "
            "If it is your own, pass --import with the file that defines it, or import that file in Python."
        )
    if _last_found.setdefault(name, found[0]) is not found[0]:
        import jax

        _last_found[name] = found[0]
        jax.clear_caches()  # Programs that were compiled for this name hold its earlier definition.
    return found[0]


def name_of(table: Mapping[str, Any], code: Any) -> str:
    """The name by which `find` gives `code` from now on."""
    for name, known in (*table.items(), *_registered.items()):
        if known is code:
            return name
    name = getattr(code, "__name__", "")
    if name in table:
        raise InputError(f"The name {name!r} is taken by one of ours; rename yours.")
    if _differ_only_in_closure(code, _registered.get(name)):
        raise InputError(f"Two versions of {name!r} are in use; give each a name with drsn.register(it, name).")
    if _in_own_modules(name) == [code]:
        _registered.pop(name, None)  # So that a later definition, as in a notebook, takes its place.
    else:
        register(code)
    return name


def _differ_only_in_closure(first: Any, second: Any) -> bool:
    """True for two functions that one factory made from different arguments."""
    are_twins = inspect.isfunction(first) and inspect.isfunction(second) and first.__code__ is second.__code__
    return are_twins and first.__closure__ != second.__closure__


def _in_own_modules(name: str) -> list[Any]:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages(), site.getusersitepackages()]
    libraries = tuple(f"{folder}{os.sep}" for folder in (*folders, Path(__file__).parents[1]))
    found = {}
    for module in list(sys.modules.values()):
        namespace = getattr(module, "__dict__", {})
        file = namespace.get("__file__")
        is_own = not file.startswith(libraries) if isinstance(file, str) else namespace.get("__name__") == "__main__"
        if is_own and _defines(namespace, name):
            found[id(namespace[name])] = namespace[name]
    return list(found.values())


def _defines(namespace: Mapping[str, Any], name: str) -> bool:
    """True if `name` is something to call, other than a function or a class that the module only imported."""
    code = namespace.get(name)
    is_definition = inspect.isroutine(code) or inspect.isclass(code)
    return callable(code) and (not is_definition or getattr(code, "__module__", None) == namespace.get("__name__"))
