"""How a command's help is laid out."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    """Plain help with options under their headings, which Typer gives only in its boxed help."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_usage(it) for it in self.params if _is_argument(it))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, rows in self.sections(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def sections(self, ctx: Any) -> dict[str, list[tuple[str, str]]]:
        """Under each heading, how each argument or option is written and what it means."""
        sections = defaultdict(list)
        param: Any
        for param in self.get_params(ctx):
            if _is_argument(param):
                sections["Arguments"].append((_usage(param), param.help))
            else:
                heading = getattr(param, "rich_help_panel", None) or "Options"
                sections[heading].append(param.get_help_record(ctx))
        return sections


def _is_argument(param: Any) -> bool:
    return param.param_type_name == "argument"


def _usage(argument: Any) -> str:
    """`DATA...`, where Typer would write `{DATA}...` and name a Python type."""
    name = (argument.metavar or argument.name).upper().strip("[].")
    return (name if argument.required else f"[{name}]") + "..." * (argument.nargs == -1)
