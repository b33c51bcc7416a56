"""`stgnn monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from stgnn.cli.console import NEEDS_ATTENTION, Json, print_json, results
from stgnn.cli.options import Data, MaxAge, Model
from stgnn.cli.views import show_table

if TYPE_CHECKING:
    from stgnn.jobs.monitor import Monitoring

SHOWN_ROWS = 5
OUTLIER_COLUMNS = ["valid_time", "actual", "q0.1", "q0.9"]


def monitor(
    model: Model,
    data: Data,
    archive: Annotated[Path, Option(metavar="DIR", help="From `stgnn forecast --archive`.")],
    last: Annotated[
        int | None, Option(metavar="STEPS", help="The period. Unset, a week, from 28 to 288 steps.")
    ] = None,
    drift: Annotated[
        float | None,
        Option(metavar="RATIO", help="Alert above this multiple of the backtest's MAE."),
    ] = None,
    max_age: MaxAge = None,
    as_json: Json = False,
) -> None:
    """Score archived forecasts, and alert on drift, silent sensors and outliers.

    The exit code is 3 if there is an alert.
    """
    import stgnn

    result = stgnn.monitor(model, data, archive, last=last, drift=drift, max_age=max_age)
    if as_json:
        print_json(result.to_json())
    else:
        _show(result)
    if result.alerts:
        raise Exit(NEEDS_ATTENTION)


def _show(result: "Monitoring") -> None:
    results.print(f"From {result.start} to {result.end}. The model is {result.model}.")
    if len(result.scores):
        results.print()
        show_table(result.scores)
    for title, table, size, columns in [
        ("Sensors without a fresh reading", result.silent, "steps", ["last_reading", "steps"]),
        ("Readings far outside their interval", result.outliers, "widths", OUTLIER_COLUMNS),
    ]:
        if len(table):
            results.print(f"\n{title}: {len(table):,}")
            worst = table.sort_values(["alert", size], ascending=False)[:SHOWN_ROWS]
            shown = worst[["sensor_id", "variable", *columns]]
            show_table(shown.astype({columns[0]: "str"}))
    results.print()
    for alert in result.alerts:
        results.print(f"ALERT {alert.kind}: {alert.message}", style="red")
    if not result.alerts:
        results.print("No alerts.")
