"""`stgnn forecast` and `stgnn backtest`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from stgnn.cli.console import Json, notes, print_json, results
from stgnn.cli.options import Data, MaxAge, Model, Quantiles
from stgnn.cli.views import show_backtest, show_community_means, show_forecast

Out = Annotated[
    Path | None, Option(metavar="FILE", help="Write the forecasts: .csv, .parquet or .nc.")
]


def forecast(
    model: Model,
    data: Data,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="The issue time. Unset, that of the newest reading."),
    ] = None,
    out: Out = None,
    quantile: Quantiles = None,
    by: Annotated[
        Literal["community"] | None, Option(help="Add this column, and show each group's mean.")
    ] = None,
    archive: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also keep the forecasts here, for `stgnn monitor`."),
    ] = None,
    max_age: MaxAge = None,
    as_json: Json = False,
) -> None:
    """Forecast every sensor over the model's horizon."""
    import stgnn

    table = stgnn.forecast(
        model, data, at=at, quantiles=quantile, by=by, out=out, archive=archive, max_age=max_age
    )
    statuses = table.drop_duplicates(["sensor_id", "status"])["status"].value_counts().to_dict()
    for status, count in statuses.items():
        if status != "ok":
            notes.print(f"Sensors marked {status}: {count:,}.", style="yellow")
    issued = table["issue_time"].iloc[0]
    if as_json:
        summary = {"issue_time": issued.isoformat(), "rows": len(table), "status": statuses}
        summary |= table.attrs
        if out:
            print_json(summary | {"out": str(out)})
        else:
            times = {
                name: table[name].map(lambda t: t.isoformat())
                for name in ("issue_time", "valid_time")
            }
            print_json(summary | {"forecasts": table.assign(**times).to_dict("records")})
    elif out:
        results.print(f"Wrote {len(table):,} forecasts, issued at {issued}, to {out}.")
    elif by:
        show_community_means(table)
    else:
        show_forecast(table)


def backtest(
    model: Model,
    data: Data,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="The first valid time to score.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="The last.")] = None,
    out: Out = None,
    quantile: Quantiles = None,
    by: Annotated[
        Literal["step", "sensor", "hour", "community"], Option(help="How to break scores down.")
    ] = "step",
    batch_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Issue times at once. It changes no score.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a forecast from every unseen step, beside baselines."""
    from stgnn.api.forecaster import Forecaster

    result = Forecaster.load(model).backtest(
        data,
        start=start,
        end=end,
        out=out,
        quantiles=quantile,
        batch_size=batch_size,
        by=by if by == "community" else None,
    )
    if as_json:
        print_json(result.to_json())
    else:
        show_backtest(result, by)
