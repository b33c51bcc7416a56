"""Names for classes: the built-in ones, imported when first used, and a user's own."""

from collections.abc import Callable, Iterator
from pkgutil import resolve_name
from typing import Generic, TypeVar

from stgnn.errors import StgnnError, unknown

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    def __init__(self, kind: str, built_in: dict[str, str]) -> None:
        self._kind, self._built_in = kind, built_in
        self._added: dict[str, Entry] = {}

    def __iter__(self) -> Iterator[str]:
        return iter({**self._built_in, **self._added})

    def __getitem__(self, name: str) -> Entry:
        if name in self._added:
            return self._added[name]
        if name not in self._built_in:
            hint = f" If it is your own {self._kind}, import the code that registers it first."
            raise StgnnError(f"{unknown(self._kind, name, self)}{hint}")
        return resolve_name(self._built_in[name])

    def register(self, name: str) -> Callable[[Entry], Entry]:
        """A class decorator. It hides a built-in of that name, so a new one breaks no program."""

        def add(entry: Entry) -> Entry:
            self._added[name] = entry
            return entry

        return add
