"""The commands, and how their errors reach the user."""

import logging
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from stgnn.cli import (
    batch,
    demo,
    doctor,
    folders,
    forecast,
    graph,
    impute,
    ingest,
    models,
    monitor,
    report,
    run,
    train,
)
from stgnn.cli.console import MISTAKE, NoteHandler, notes
from stgnn.cli.help import Command
from stgnn.errors import StgnnError


class Commands(TyperGroup):
    """Shows the library's notes, and turns a user's mistake into one message and exit code 2."""

    def invoke(self, ctx: Any) -> Any:
        logger, handler = logging.getLogger("stgnn"), NoteHandler()
        level = logger.level
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (StgnnError, OSError) as error:
            notes.print(f"Error: {error}", style="red")
            raise typer.Exit(MISTAKE) from error
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    ingest.ingest,
    train.train,
    forecast.forecast,
    forecast.backtest,
    report.report,
    report.dashboard,
    graph.graph,
    batch.batch,
    monitor.monitor,
    models.models,
    run.run,
    train.compare,
    train.tune,
    impute.impute,
    folders.inspect,
    folders.export,
    doctor.doctor,
):
    # Left to itself, the list of commands would cut a long summary short.
    summary = (command.__doc__ or "").partition("\n")[0]
    app.command(cls=Command, short_help=summary)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"stgnn {version('stgnn')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Forecast every sensor of a network: ingest, then train, then forecast or backtest."""
