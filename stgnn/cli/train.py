"""`stgnn train`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stgnn import cli
from stgnn.cli.console import Json, print_json, results
from stgnn.cli.views import show_backtest
from stgnn.errors import StgnnError
from stgnn.models import MODELS
from stgnn.nn.spatial import BLOCKS


def _time(text: str) -> Any:
    return Option(metavar="TIME", help=text)


def train(
    network: Annotated[Path, Argument(metavar="NETWORK", help="A folder from `stgnn ingest`.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    model: Annotated[str, Option(metavar="NAME", help=", ".join(MODELS))] = "graph-wavenet",
    spatial: Annotated[
        str | None,
        Option(metavar="BLOCK", help=f"In place of the model's own: {', '.join(BLOCKS)}"),
    ] = None,
    preset: Annotated[
        str, Option(metavar="tuned|paper", help="Sizes, inputs and recipe.")
    ] = "tuned",
    horizon: Annotated[int | None, Option(metavar="STEPS", help="How far to forecast.")] = None,
    window: Annotated[int | None, Option(metavar="STEPS", help="Recent readings to use.")] = None,
    validation_from: Annotated[
        str | None, _time("The first target used to choose weights.")
    ] = None,
    test_from: Annotated[str | None, _time("Learn nothing from this time on.")] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="The most that the whole command may take.")
    ] = None,
    max_steps: Annotated[
        int | None,
        Option(metavar="N", help="Optimiser steps. Alone, it makes a seed repeat exactly."),
    ] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Windows in a step.")] = None,
    seed: Annotated[int, Option(metavar="N", help="For the first weights and the batches.")] = 0,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting of the preset."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a model, score it on a test period, and save it.

    What you leave out is picked from the data. Without --test-from, the model then also learns
    from the test period, so that it is up to date.
    """
    asked = {"model": model, "preset": preset, "horizon": horizon, "window": window, "seed": seed}
    asked |= {"spatial": spatial, "batch_size": batch_size} | dict(map(_setting, changes or []))

    from stgnn.api.forecaster import Forecaster
    from stgnn.cli.progress import training_progress

    forecaster = Forecaster(**asked)  # type: ignore[arg-type]
    with training_progress() as show:
        forecaster.fit(
            network,
            validation_from=validation_from,
            test_from=test_from,
            time_limit=time_limit,
            max_steps=max_steps,
            out=out,
            listeners=[show],
            started=cli.STARTED,
        )
    if as_json:
        print_json({"out": str(out), "run_id": forecaster.run_id} | forecaster.inspect())
        return
    if held_out := forecaster.fitted.held_out:
        show_backtest(held_out, by_step=False)
    results.print(f"Saved the model at {out}, trained until {forecaster.fitted.trained_until}.")


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise StgnnError(f'--set takes KEY=VALUE, such as channels=64, not "{text}".')
    try:
        return key.replace("-", "_"), json.loads(value) if value.startswith("[") else value
    except ValueError:
        raise StgnnError(f'"{value}" is not a list. Write it like [0.2,0.5].') from None
