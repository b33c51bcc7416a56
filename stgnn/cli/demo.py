"""`stgnn demo`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Option

from stgnn import cli
from stgnn.cli.console import Json, notes, print_json, results
from stgnn.cli.views import show_forecast, show_outcome

TEST_FROM = "2024-11-01"


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to put what it makes.")] = Path("demo"),
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For training.")] = 60,
    as_json: Json = False,
) -> None:
    """Try it all on a year of footfall in Auckland."""
    import stgnn
    from stgnn.api.report import report
    from stgnn.cli.progress import training_progress
    from stgnn.tables import table_writer

    sample = Path(str(files("stgnn.data")))
    notes.print("Hourly pedestrian counts by Heart of the City Auckland, CC BY 4.0.")
    network = stgnn.read(sample / "readings.csv", sensors=sample / "sensors.csv", target="people")
    stgnn.save(network, out / "network")
    model = stgnn.Forecaster(country="NZ-AUK")
    with training_progress() as show:
        model.fit(
            network,
            test_from=TEST_FROM,
            time_limit=time_limit,
            out=out / "model",
            listeners=[show],
            started=cli.started,
        )
    table = model.forecast(network)
    with table_writer(out / "forecast.csv") as write:
        write(table)
    page = report(model, network, out / "report.html")
    if as_json:
        print_json({"out": str(out), "report": str(page)} | model.inspect())
        return
    show_outcome(model.fitted)
    results.print()
    show_forecast(table)
    results.print(f"\nThe network, the model and forecast.csv are in {out}.")
    results.print(f"Open {page} in a browser to see it all on a map. Try next:")
    results.print(f"  stgnn dashboard {out}")
    results.print(f"  stgnn backtest {out / 'model'} {out / 'network'}")
