"""`stgnn impute`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stgnn.cli.console import Json, print_json, print_table, records, results
from stgnn.cli.options import Network
from stgnn.errors import StgnnError

if TYPE_CHECKING:
    from stgnn.api.impute import Imputation

COUNTS = '\n"{variable}": {readings:,} readings, {imputed:,} imputed, {blank:,} left blank.'
TITLES = {
    "mae": "impute",
    "linear": "linear interpolation",
    "neighbours": "neighbours' mean",
    "inverse_distance": "inverse distance",
    "nearest": "nearest sensor",
}


def impute(
    network: Network,
    out: Annotated[Path, Option(metavar="FILE", help="The table: .csv, .parquet or .nc.")],
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="The first time to write.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="The last.")] = None,
    place: Annotated[
        list[str] | None,
        Option(metavar="NAME=LAT,LON", help="Estimate this place instead, or NAME=X,Y. Repeat it."),
    ] = None,
    places: Annotated[
        Path | None, Option(metavar="FILE", help="Such places, in a table like the sensors'.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fill the gaps in a network's history, or estimate places with no sensor.

    Each estimate is marked, and the network is unchanged.
    """
    import stgnn

    if place and places:
        raise StgnnError("Give --place or --places, and not both.")
    given = _coordinates(place) if place else places
    result = stgnn.impute(network, out, start=start, end=end, places=given)
    if as_json:
        tables = {"counts": records(result.counts), "scores": records(result.scores)}
        print_json({"path": str(out), "rows": result.rows} | tables)
    else:
        results.print(f"Wrote {result.rows:,} rows to {out}.")
        _show(result, "left out" if given else "in gaps of")


def _coordinates(texts: list[str]) -> dict[str, tuple[float, float]]:
    places = {}
    for text in texts:
        name, _, pair = map(str.strip, text.rpartition("="))
        try:
            first, second = map(float, pair.split(",") if name else [])
        except ValueError:
            raise StgnnError(
                f'--place takes NAME=LAT,LON, such as park=52.51,13.35, not "{text}".'
            ) from None
        if name in places:
            raise StgnnError(f'Two places are called "{name}". Rename one.')
        places[name] = first, second
    return places


def _show(result: "Imputation", how_hidden: str) -> None:
    scores = records(result.scores)
    ways = [way for way in TITLES if way in result.scores]
    for count in records(result.counts):
        results.print(COUNTS.format_map(count))
        rows = [
            [score["hidden"], f"{score['readings']:,}", *(f"{score[way]:.4g}" for way in ways)]
            for score in scores
            if score["variable"] == count["variable"]
        ]
        if rows:
            results.print("MAE on real readings that were hidden:")
            print_table([how_hidden, "readings", *map(TITLES.__getitem__, ways)], rows)
