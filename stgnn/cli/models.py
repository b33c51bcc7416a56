"""`stgnn models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stgnn.cli.console import Json, print_json, records, results
from stgnn.cli.views import show_table
from stgnn.errors import StgnnError

if TYPE_CHECKING:
    import pandas as pd


def models(
    name: Annotated[str | None, Argument(help="A registered model. Unset, all are listed.")] = None,
    add: Annotated[
        str | None, Option(metavar="MODEL", help="Register a model that is already trained.")
    ] = None,
    promote: Annotated[
        str | None, Option(metavar="VERSION", help="Give this version the alias, with no test.")
    ] = None,
    alias: Annotated[
        str | None, Option(metavar="WORD", help="For --promote, in place of champion.")
    ] = None,
    compare: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="Score versions on readings that none has learned from."),
    ] = None,
    version: Annotated[
        list[str] | None,
        Option(metavar="N", help="Repeat for each to --compare. Unset, the champion and latest."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List, compare and promote the versions in MLflow's registry."""
    if (alias and not promote) or (version and not compare):
        raise StgnnError("--alias goes with --promote, and --version with --compare.")
    if name is None and (add or promote or compare):
        raise StgnnError("Name the registered model first: stgnn models NAME ...")
    from stgnn.api import versions

    done = []
    if name and add:
        done.append(str(versions.register(add, name)))
    if name and promote:
        alias = alias or versions.CHAMPION
        done.append(f"models:/{name}@{alias} is version {versions.promote(name, promote, alias)}.")
    if name and compare:
        table = versions.compare_versions(name, compare, version or ())
    else:
        table = versions.versions(name)
    if as_json:
        print_json({"versions": records(table)})
        return
    if table.empty:
        results.print("No model is registered here. `stgnn train --register NAME` makes one.")
    elif compare:
        results.print("Scores from {from} to {to}".format(**table.iloc[0]))
        _show(table.drop(columns=["from", "to"]))
    else:
        for title, rows in table.groupby("name"):
            results.print(title, style="bold")
            _show(rows.drop(columns=["name", "verdict", "registered", "run_id"]))
    for line in done:
        results.print(line)


def _show(table: "pd.DataFrame") -> None:
    table = table.assign(aliases=table["aliases"].str.join(", ")).dropna(axis="columns", how="all")
    show_table(table.rename(columns=lambda name: name.replace("_", "\n_")))
