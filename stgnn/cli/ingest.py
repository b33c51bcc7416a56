"""`stgnn ingest`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from stgnn.cli.console import Json, print_facts, print_json, print_section
from stgnn.cli.health import show_health
from stgnn.errors import StgnnError, some

COLUMNS, TIME, VALUES, FILES, GRAPH = "Columns", "Time", "Values", "File dialect", "Graph"
Text = str | None
Several = list[str] | None
Count = int | None


def _option(panel: str | None, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def ingest(
    readings: Annotated[list[Path], typer.Argument(help="Files or folders of readings.")],
    out: Annotated[Path, _option(None, "NETWORK", "The folder to store the network in.")],
    sensors: Annotated[
        Path | None, _option(None, "FILE", "Ids with coordinates and attributes.")
    ] = None,
    edges: Annotated[Path | None, _option(None, "FILE", "An edge list, or a matrix.")] = None,
    append: Annotated[
        bool, _option(None, None, "Add to the network at --out.", "--append")
    ] = False,
    replace: Annotated[
        bool, _option(None, None, "Replace it, even if its history is lost.", "--replace")
    ] = False,
    as_json: Json = False,
    time: Annotated[
        Several, _option(COLUMNS, "COLUMN", "The time. Repeat for date and hour.")
    ] = None,
    sensor: Annotated[Text, _option(COLUMNS, "COLUMN", "The sensor's id, in a long table.")] = None,
    sensor_from: Annotated[
        Text,
        _option(
            COLUMNS,
            "RULE",
            "Where else the id is: file, folder, sheet, columns, a label above the header, "
            "or a pattern like '{sensor}_*.csv'.",
        ),
    ] = None,
    variable: Annotated[
        Text, _option(COLUMNS, "COLUMN", "The name of each row's variable.")
    ] = None,
    value: Annotated[Text, _option(COLUMNS, "COLUMN", "The reading, beside --variable.")] = None,
    target: Annotated[Several, _option(COLUMNS, "NAME", "A variable to forecast.")] = None,
    past: Annotated[Several, _option(COLUMNS, "NAME", "An input that is known up to now.")] = None,
    known: Annotated[Several, _option(COLUMNS, "NAME", "An input that is known ahead.")] = None,
    channel: Annotated[
        Several, _option(COLUMNS, "NAME", "The variables of an array, in order.")
    ] = None,
    ignore: Annotated[
        Several, _option(COLUMNS, "COLUMN", "Leave out. * stands for any text.")
    ] = None,
    timezone: Annotated[
        Text, _option(TIME, "ZONE", "The network's zone, like Europe/Berlin.")
    ] = None,
    step: Annotated[
        Text, _option(TIME, "STEP", "Like 5min, 1h, 1D, 1W or 1month.", "--step")
    ] = None,
    start: Annotated[
        Text, _option(TIME, "TIME", "The first time, for rows that have none.")
    ] = None,
    since: Annotated[Text, _option(TIME, "TIME", "Leave out earlier rows.")] = None,
    until: Annotated[Text, _option(TIME, "TIME", "Leave out later rows.")] = None,
    day_first: Annotated[
        bool | None, _option(TIME, None, "How to read 01/02/2024.", "--day-first/--month-first")
    ] = None,
    time_format: Annotated[
        Text, _option(TIME, "FORMAT", "Like '%d.%m.%Y %H:%M', or excel.")
    ] = None,
    skipped_times: Annotated[
        Text, _option(TIME, "drop|shift", "For times that the clocks skip.")
    ] = None,
    missing: Annotated[Several, _option(VALUES, "VALUE", "A number or word for no value.")] = None,
    keep: Annotated[
        Several, _option(VALUES, "VALUE", "A number like -999 that is a reading.")
    ] = None,
    duplicates: Annotated[
        Text, _option(VALUES, "first|last|mean", "For two values at one time.")
    ] = None,
    aggregate: Annotated[
        Text,
        _option(VALUES, "mean|sum|partial-sum", "For several readings in one step. Default: mean."),
    ] = None,
    encoding: Annotated[Text, _option(FILES, "NAME", "If not UTF-8, UTF-16 or Latin-1.")] = None,
    separator: Annotated[Text, _option(FILES, "CHARACTER", "What separates the fields.")] = None,
    decimal: Annotated[
        Text, _option(FILES, ".|,", "The decimal mark, where 1.234 leaves it open.")
    ] = None,
    header_row: Annotated[Count, _option(FILES, "N", "The header's row, or 0 for none.")] = None,
    sheet: Annotated[Text, _option(FILES, "NAME", "The sheet of a workbook.")] = None,
    graph: Annotated[
        Text,
        _option(GRAPH, "BUILDER", "auto, edges, nearest, gaussian, radius, correlation or none."),
    ] = None,
    neighbours: Annotated[Count, _option(GRAPH, "N", "Links into each sensor. Default: 8.")] = None,
    radius: Annotated[float | None, _option(GRAPH, "KM", "For --graph radius.")] = None,
    rebuild_every: Annotated[Count, _option(GRAPH, "STEPS", "Rebuild a correlation graph.")] = None,
    trailing: Annotated[Count, _option(GRAPH, "STEPS", "Readings behind each rebuild.")] = None,
    edge_values: Annotated[
        Text, _option(GRAPH, "weight|distance", "What the edges' numbers are.")
    ] = None,
    undirected: Annotated[
        bool | None, _option(GRAPH, None, "Each edge runs both ways.", "--undirected")
    ] = None,
    first_id: Annotated[
        Count, _option(GRAPH, "N", "The id of the first unlabelled column.")
    ] = None,
) -> None:
    """Read files into a network, and report on its health."""
    options = dict(locals())
    for name in ("readings", "out", "sensors", "edges", "append", "replace", "as_json"):
        del options[name]
    if append and replace:
        raise StgnnError("--append keeps the stored readings, and --replace drops them. Give one.")
    if append:
        _append(readings, out, sensors, edges, options, as_json)
    else:
        _create(readings, out, sensors, edges, options, as_json, replace)


def _create(
    readings: list[Path],
    out: Path,
    sensors: Path | None,
    edges: Path | None,
    options: dict[str, Any],
    as_json: bool,
    replace: bool,
) -> None:
    from stgnn.ingest.assembly import read_files
    from stgnn.ingest.health import health_report
    from stgnn.network.store import NETWORK_FORMAT, save

    NETWORK_FORMAT.check_target(out)
    network = read_files(readings, sensors, edges, options)
    report = health_report(network)
    save(network, out, keep_history=not replace)
    show_health(out, report, as_json)


def _append(
    readings: list[Path],
    out: Path,
    sensors: Path | None,
    edges: Path | None,
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from stgnn.ingest.append import append

    changes = append(out, readings, sensors=sensors, edges=edges, **options)
    if as_json:
        print_json({"kind": "network", "path": str(out), **asdict(changes)})
        return
    counts = (
        f"{changes.added:,} added, {changes.corrected:,} corrected, {changes.unchanged:,} unchanged"
    )
    print_facts(
        {
            "Network": str(out),
            "Readings": counts,
            "Steps": f"{changes.new_steps:,} new, up to {changes.end}",
            "New sensors": some(changes.new_sensors, 20) or "none",
        }
    )
    print_section("Notes", changes.notes)
