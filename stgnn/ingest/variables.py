"""One name and one role for each variable, across all files."""

from stgnn.errors import StgnnError, some
from stgnn.ingest import words
from stgnn.ingest.context import Context
from stgnn.ingest.pieces import Piece

RESERVED = ("time", "sensor", "sensor_id")


class Variables:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.unused: set[str] = set()
        self.units: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def given(self, label: str) -> str | None:
        """The user's name for the variable that a file calls `label`."""
        named = self.context.settings.named
        alike = (name for name in named if words.find(name, [label]) is not None)
        return label if label in named else next(alike, None)

    def name(self, label: str) -> str | None:
        """None if the variable is not wanted. With no --target, all are."""
        if name := self.given(label):
            return name
        if self.context.settings.target:
            self.unused.add(label)
            return None
        return self._spellings.setdefault(label.casefold(), label)

    def settle(self, pieces: list[Piece]) -> list[Piece]:
        """Check that the files had what the user named, and remember the targets."""
        context, source = self.context, self.context.source
        found = sorted({piece.variable for piece in pieces})
        absent = [name for name in context.settings.named if name not in found]
        if not found and not self.unused:
            raise StgnnError(f"There are no rows of readings in {source.files[0]}.")
        if absent and not (source.remembered and found):
            raise StgnnError(
                f"The files have no variable {some(absent)}. They have "
                + " ".join([f"{some([*found, *sorted(self.unused)], 20)}.", *context.notes])
            )
        if taken := [name for name in found if name in RESERVED]:
            raise StgnnError(f"A variable cannot be called {some(taken)}. Rename it.")
        if self.unused:
            context.notes.append(f"Left out the variables {some(sorted(self.unused), 8)}.")
        if not context.settings.target:
            context.settle(target=[name for name in found if name not in context.settings.named])
        if not context.settings.target:
            raise StgnnError(f"The files hold only the inputs {some(found)}. Name a --target.")
        return self._settle_shared(pieces)

    def _settle_shared(self, pieces: list[Piece]) -> list[Piece]:
        source = self.context.source
        # An export repeats a variable of the whole network for each sensor.
        pieces = [p.for_whole_network() if p.variable in source.shared else p for p in pieces]
        per_sensor = {piece.variable for piece in pieces if not piece.shared}
        for piece in pieces:
            if piece.shared and piece.variable in per_sensor.union(source.settings.target):
                raise StgnnError(
                    f'{piece.place(piece.lines[0])}: "{piece.variable}" has no sensor. Name the '
                    "column of ids with --sensor, or take the id with --sensor-from file."
                )
        source.shared = sorted({*source.shared, *(p.variable for p in pieces if p.shared)})
        return pieces
