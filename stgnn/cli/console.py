"""What every command prints: results on standard output, all else on standard error."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

MISTAKE, NEEDS_ATTENTION = 2, 3
"""Exit codes. The second is for a command that did its work and found a fault. 1 is a crash."""
CONTROL_CODES = {
    code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if chr(code) not in "\t\n"
}


class PlainConsole(Console):
    """Prints a user's ids and paths as they are: as no markup, emoji code or terminal command."""

    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(text.translate(CONTROL_CODES), **options)


results, notes = PlainConsole(), PlainConsole(stderr=True)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of text.")]


def print_json(content: Mapping[str, Any]) -> None:
    typer.echo(json.dumps(content, allow_nan=False))


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """A table's rows for `print_json`, which has null for NaN."""
    return table.replace(float("nan"), None).to_dict("records")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A table whose first column is a label, and whose others are figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column, title in enumerate(header):
        table.add_column(title, justify="right" if column else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    results.print(table, soft_wrap=False)


def print_facts(facts: Mapping[str, str]) -> None:
    """Labelled lines."""
    width = max(map(len, facts), default=0)
    for label, fact in facts.items():
        results.print(f"{label:<{width}}  {fact}")


def print_section(title: str, lines: list[str]) -> None:
    if lines:
        results.print(f"\n{title}", style="bold")
        results.print("\n".join(f"  {line}" for line in lines))


class NoteHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        notes.print(record.getMessage(), style="yellow" if record.levelno > logging.INFO else None)
