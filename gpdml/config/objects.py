"""Networks and penalties that are given as Python objects, and so have no file to hash.

An object is frozen once, as a pickle that workers load and a hash that belongs to the identity of a result. Both cover
all that it refers to, up to the installed libraries, which are identified by name.
"""

import dis
import importlib.util
import pickle
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gpdml.config.snapshot import is_library
from gpdml.support.arrays import is_tensor
from gpdml.support.errors import UserCodeError, summarise_error
from gpdml.support.hashing import compute_hash

NETWORK_SOURCE = "<network object>"
PENALTY_SOURCE = "<penalty object>"
GLOBAL_OPERATIONS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
# Attributes that do not change what a class or a module computes, and that differ between sessions.
IGNORED_ATTRIBUTES = re.compile(
    r"__(?:module|doc|dict|weakref|firstlineno|annotate.*|annotations.*|slotnames|dataclass_.*)__|_abc_impl"
)


@dataclass(frozen=True)
class FrozenObject:
    """A user's class or function, as its `pickled` bytes and the `hash` of its code and of the values that it uses."""

    pickled: bytes
    hash: str

    def load(self) -> Any:
        """Return the object. Each process unpickles it once."""
        return _unpickle(self.pickled)


_unpickle = cache(pickle.loads)


def is_object_reference(reference: str) -> bool:
    """Return whether a card's `reference` stands for a Python object, and not for a file or a module."""
    return reference.startswith((NETWORK_SOURCE, PENALTY_SOURCE))


def freeze_object(value: object, reference: str) -> FrozenObject:
    """Return the class or function `value` as it is now.

    Raises:
        UserCodeError: If it refers to something that cannot be sent to a worker, such as an open file.
    """
    import cloudpickle

    hasher = ObjectHasher()
    modules: list[ModuleType] = []
    try:
        object_hash = hasher.compute(value)
        # Without this, a worker would import the user's own modules from their files, which may have been edited.
        registered_names = cloudpickle.list_registry_pickle_by_value()
        modules = [module for name, module in hasher.user_modules.items() if name not in registered_names]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return FrozenObject(cloudpickle.dumps(value), object_hash)
    except (TypeError, pickle.PicklingError, RecursionError) as error:
        raise UserCodeError(
            f"{reference} refers to a value that cannot be sent to the workers ({summarise_error(error)}); "
            "create that value inside the function, or do without it"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class ObjectHasher:
    """Hashes an object by its structure. Unlike a pickle, the hash holds no address, file name or line number.

    Attributes:
        user_modules: The importable modules of the user's own that it has met, by name.
    """

    def __init__(self) -> None:
        self.user_modules: dict[str, ModuleType] = {}
        self._ancestors: list[int] = []  # the IDs of the objects that are being hashed, for cycles

    def compute(self, value: Any) -> str:
        """Return the hash of `value` and of all that it refers to."""
        if value is None or type(value) in (bool, int, float, str, bytes):
            return compute_hash(type(value).__name__, value)
        if id(value) in self._ancestors:
            return compute_hash("cycle", self._ancestors[::-1].index(id(value)))
        self._ancestors.append(id(value))
        try:
            return compute_hash(*map(self.compute, self._list_parts(value)))
        finally:
            self._ancestors.pop()

    def _list_parts(self, value: Any) -> list[Any]:
        """Return the values that determine how `value` behaves."""
        if type(value) in (list, tuple):
            return [type(value).__name__, *value]
        if type(value) in (set, frozenset):
            return ["set", *sorted(map(self.compute, value))]
        if type(value) is dict:
            return ["dict", *value.items()]
        if isinstance(value, np.ndarray):
            return ["array", value.dtype.str, value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        if is_tensor(value):
            return [type(value), str(value.dtype), value.requires_grad, value.tolist()]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
        if isinstance(value, ModuleType):
            return self._list_module_parts(value)
        if isinstance(value, type | FunctionType):
            return self._list_definition_parts(value)
        if isinstance(value, staticmethod | classmethod):
            return [type(value), value.__func__]
        if isinstance(value, property):
            return ["property", value.fget, value.fset]
        return self._list_instance_parts(value)

    def _list_module_parts(self, module: ModuleType) -> list[Any]:
        if not self._is_user_module(module.__name__):
            return ["module", module.__name__]
        return ["module", {name: value for name, value in vars(module).items() if not name.startswith("__")}]

    def _list_definition_parts(self, definition: type | FunctionType) -> list[Any]:
        is_user_defined = self._is_user_module(definition.__module__)
        if not is_user_defined and "<locals>" not in definition.__qualname__:
            return [definition.__module__, definition.__qualname__]
        if isinstance(definition, type):
            return ["class", definition.__bases__, _select_attributes(vars(definition))]
        closure = [cell.cell_contents for cell in definition.__closure__ or ()]
        parts = [definition.__code__, definition.__defaults__, definition.__kwdefaults__, vars(definition), closure]
        if is_user_defined:  # A library's decorator holds the user's function in its closure.
            instructions = _list_instructions(definition.__code__)
            _check_imports(definition, instructions)
            names = [instruction.argval for instruction in instructions if instruction.opname in GLOBAL_OPERATIONS]
            parts.append({name: definition.__globals__[name] for name in names if name in definition.__globals__})
        return parts

    def _list_instance_parts(self, value: Any) -> list[Any]:
        import cloudpickle

        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # the name of a library's global object
            return [getattr(value, "__module__", None), reduced]
        constructor, arguments, *state = reduced
        items = [None if iterator is None else list(iterator) for iterator in state[1:3]]
        return [constructor, arguments, *state[:1], *items]

    def _is_user_module(self, name: str | None) -> bool:
        """Return whether the module `name` is a script, a notebook or a file of the user's, and record the last."""
        module = sys.modules.get(name or "")
        if module is None or name == "__main__":
            return True
        file_name = getattr(module, "__file__", None) or ""
        if not file_name.endswith(".py") or not Path(file_name).is_absolute() or is_library(Path(file_name)):
            return False
        self.user_modules[module.__name__] = module
        return True


def _select_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if not IGNORED_ATTRIBUTES.fullmatch(name)}


def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    """Return the bytecode of `code` and of its nested functions."""
    instructions = list(dis.get_instructions(code))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            instructions += _list_instructions(constant)
    return instructions


def _check_imports(function: FunctionType, instructions: list[dis.Instruction]) -> None:
    """Reject an import of the user's own module inside `function`, as a worker would run a file that is not hashed."""
    for index, instruction in enumerate(instructions):
        if instruction.opname != "IMPORT_NAME":
            continue
        is_relative = instructions[index - 2].argval != 0  # The level precedes the imported names.
        spec = None if is_relative else importlib.util.find_spec(instruction.argval.partition(".")[0])
        locations = [spec.origin] if spec and spec.has_location else spec and spec.submodule_search_locations
        if is_relative or any(not is_library(Path(str(location)).absolute()) for location in locations or ()):
            raise UserCodeError(
                f"{function.__qualname__} imports your module '{instruction.argval}' when it is called, so that module "
                "cannot be hashed; move the import out of the function"
            )
