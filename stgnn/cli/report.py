"""`stgnn report` and `stgnn dashboard`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stgnn.cli.console import Json, notes, print_json, results
from stgnn.cli.options import Data, Model

Tiles = Annotated[
    str | None,
    Option(metavar="URL", help="Draw maps on tiles from here: https://HOST/{z}/{x}/{y}.png."),
]


def report(
    model: Model,
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="An .html file.")] = Path("report.html"),
    at: Annotated[
        str | None, Option(metavar="TIME", help="Forecast from here, not the newest reading.")
    ] = None,
    sensor: Annotated[
        str | None, Option(metavar="ID", help="The sensor to show first, and to explain.")
    ] = None,
    archive: Annotated[
        Path | None, Option(metavar="DIR", help="Add the monitor's scores of this archive.")
    ] = None,
    tiles: Tiles = None,
    as_json: Json = False,
) -> None:
    """Write the forecast, its scores and the data's health as one page that opens offline."""
    import stgnn
    from stgnn.api.report import report

    forecaster = stgnn.Forecaster.load(model)
    network = forecaster.read(data)
    monitoring = stgnn.monitor(forecaster, network, archive) if archive else None
    report(forecaster, network, out, at=at, sensor=sensor, tiles=tiles, monitoring=monitoring)
    size = out.stat().st_size
    if as_json:
        print_json({"out": str(out), "bytes": size})
    else:
        results.print(f"Wrote {out} ({size / 1e6:.1f} MB). Open it in a browser.")


def dashboard(
    places: Annotated[
        list[str] | None,
        Argument(
            metavar="[PATH]...",
            help="Models, networks, archives, or folders to search. Unset, the working folder.",
        ),
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=1, max=65535, help="Unset, 8501 if it is free.")
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Whoever can reach it can see your data.")
    ] = "127.0.0.1",
    tiles: Tiles = None,
    as_json: Json = False,
) -> None:
    """Explore the networks and models of a folder in the browser."""
    from stgnn.dashboards.server import Server

    server = Server.prepare(places or ["."], host, port, tiles)
    if not server.private:
        notes.print(
            f"Anyone who can reach {host} can see the data: there is no login.", style="yellow"
        )
    if as_json:
        print_json({"url": server.url})
    else:
        results.print(f"The dashboard is at {server.url}. Ctrl+C stops it.")
    server.run(open_browser=results.is_terminal and not as_json)
