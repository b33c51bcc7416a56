"""`stgnn inspect` and `stgnn export`, which take a network or a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stgnn.cli.console import Json, print_json, results
from stgnn.cli.health import show_health
from stgnn.cli.views import show_model
from stgnn.folders import kind_of
from stgnn.tracking.sources import locate

Folder = Annotated[
    Path,
    Argument(metavar="NETWORK|MODEL", help="A folder that stgnn wrote, or models:/NAME@champion."),
]


def inspect(folder: Folder, as_json: Json = False) -> None:
    """Show a network's health, or what a model is and how it scored."""
    source = locate(folder)
    if kind_of(source.folder) != "model":
        from stgnn.ingest.health import health_report
        from stgnn.network.store import open_network

        show_health(folder, health_report(open_network(folder)), as_json)
        return
    from stgnn.forecasting.folder import load

    model = load(source.folder)
    if as_json:
        print_json({"kind": "model", "path": str(folder), "uri": source.uri} | model.describe())
    else:
        if source.uri:
            results.print(source.uri, style="bold")
        show_model(model)


def export(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .parquet or .nc file.")],
    neighbours: Annotated[
        int, Option(metavar="N", min=1, help="For a model: links to keep into each sensor.")
    ] = 10,
    as_json: Json = False,
) -> None:
    """Write a network's readings as a long table, or a model's learned graph as an edge list."""
    folder = locate(folder).folder
    if kind_of(folder) == "model":
        from stgnn.forecasting.folder import load
        from stgnn.tables import table_writer

        edges = load(folder).learned_edges(neighbours)
        with table_writer(out) as write:
            write(edges)
        rows, what = len(edges), "learned links"
    else:
        from stgnn.network.export import export
        from stgnn.network.store import open_network

        rows, what = export(open_network(folder), out), "rows"
    if as_json:
        print_json({"path": str(out), "rows": rows})
    else:
        results.print(f"Wrote {rows:,} {what} to {out}.")
