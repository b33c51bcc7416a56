"""`stgnn batch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from stgnn.cli.console import NEEDS_ATTENTION, Json, notes, print_json, results
from stgnn.cli.options import Model, Quantiles


def batch(
    model: Model,
    data: Annotated[
        list[Path],
        Argument(metavar="DATA...", help="Networks, files or folders. Each is forecast alone."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For Parquet parts and their manifest.")],
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="The first issue time.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="The last.")] = None,
    every: Annotated[
        int | None, Option(metavar="STEPS", help="From one issue time to the next.")
    ] = None,
    quantile: Quantiles = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Start this many Dask workers on this machine.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use a Dask cluster that sees the same paths.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Forecast a range of issue times, or many inputs, into one Parquet table.

    Without --from, --to and --every, each input is forecast from its newest reading. A rerun does
    only what is missing or has changed. The exit code is 3 if some inputs failed.
    """
    from rich.progress import Progress

    import stgnn

    with Progress(console=notes, transient=True, disable=not notes.is_terminal) as display:
        bar = display.add_task("Forecasting", total=None)
        result = stgnn.batch(
            model,
            data,
            out,
            start=start,
            end=end,
            every=every,
            quantiles=quantile,
            workers=workers,
            scheduler=scheduler,
            progress=lambda done, total: display.update(bar, completed=done, total=total),
        )
    for failure in result.failures:
        notes.print("Failed: {source}: {error}".format(**failure), style="red")
    if as_json:
        print_json(result.to_json())
    else:
        results.print(
            f"{out} holds {result.rows:,} forecasts. Issue times: {result.issues:,}. Parts: "
            f"{result.written:,} written, {result.kept:,} already there."
        )
    if result.failures:
        raise Exit(NEEDS_ATTENTION)
