"""Writes docs/reference.md from the code: `make reference`."""

import inspect

import typer

import stgnn
from stgnn.cli.app import app
from tests.docs.pages import ROOT

PAGE = ROOT / "docs/reference.md"
COMMANDS = typer.main.get_command(app).commands
PREFACE = """\
# Reference

<!-- `make reference` writes this page from the code. -->

With `--json`, a command prints one JSON object on standard output. Notes and progress always go to
standard error. A TIME is ISO 8601, such as `2024-03-05 08:00`; without an offset it is in
the network's zone. `python cli.py` in a checkout and `python -m stgnn` are the same as `stgnn`.

## Exit codes

| Code | Meaning |
|---|---|
| 0 | All is well |
| 1 | A crash, or `doctor` found something broken |
| 2 | A mistake or a failed write, which the message names, or a pipeline's stage failed |
| 3 | The work is done, and something needs attention: an alert, an input that was left out, \
a model that was saved but not registered |
| 130 | Ctrl-C |
"""
PYTHON = """\
## Python

Notes go to the `stgnn` logger, and a mistake raises `stgnn.StgnnError`. Arguments are named as the
options are, except that `--from` and `--to` are `start` and `end` (in `fit`, `start_from`), and
`--quantile` is `quantiles`. `read` and `append` take the options of [`ingest`](#ingest).
`help()` says more about each.
"""


def page():
    parts = [PREFACE, "## Commands\n", *map(_command, COMMANDS), PYTHON]
    verbs = {f"stgnn.{name}": getattr(stgnn, name) for name in stgnn.__all__}
    methods = {f"model.{name}": it for name, it in vars(stgnn.Forecaster).items() if name[0] != "_"}
    calls = {"stgnn.Forecaster": stgnn.Forecaster, "stgnn.Forecaster.load": stgnn.Forecaster.load}
    calls |= {name: it for name, it in (methods | verbs).items() if inspect.isfunction(it)}
    return "\n".join([*parts, _table(["Call", "Does"], map(_call, calls, calls.values()))])


def _command(name):
    command = COMMANDS[name]
    context = typer.Context(command, info_name=name)
    rows = [
        (f"`{usage}`", " ".join(meaning.split()))
        for section in command.sections(context).values()
        for usage, meaning in section
        if usage not in ("--json", "--help")
    ]
    table = _table(["Argument", "Meaning"], rows) if rows else ""
    return f"### {name}\n\n{command.help}\n\n{table}".rstrip() + "\n"


def _call(name, function):
    plain = [
        parameter.replace(annotation=parameter.empty, default=_shown(parameter.default))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    summary = (inspect.getdoc(function) or "").split("\n\n")[0]
    return f"`{name}{inspect.Signature(plain)}`".replace("Ellipsis", "..."), " ".join(
        summary.split()
    )


def _shown(default):
    """A function's repr holds its address, which differs from run to run."""
    return ... if inspect.isfunction(default) else default


def _table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
