"""`stgnn train`, `stgnn compare` and `stgnn tune`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from stgnn import cli
from stgnn.cli import options, views
from stgnn.cli.console import NEEDS_ATTENTION, Json, notes, print_json, records, results
from stgnn.models import MODELS
from stgnn.nn.spatial import BLOCKS

if TYPE_CHECKING:
    from stgnn.api.forecaster import Forecaster

MODEL_NAMES, BLOCK_NAMES = ", ".join(MODELS), ", ".join(BLOCKS)
Spatial = Annotated[
    str | None, Option(metavar="BLOCK", help=f"In place of the model's own: {BLOCK_NAMES}")
]
WHOLE_COMMAND = Option(metavar="SECONDS", help="The most that the whole command may take.")


def train(
    network: options.Network,
    out: Annotated[Path, Option(metavar="MODEL", help="The model folder to write.")],
    model: Annotated[str, Option(metavar="NAME", help=f"auto, {MODEL_NAMES}")] = "auto",
    spatial: Spatial = None,
    preset: options.Preset = "tuned",
    horizon: options.Horizon = None,
    window: options.Window = None,
    country: options.Country = None,
    validation_from: options.ValidationFrom = None,
    test_from: options.TestFrom = None,
    time_limit: Annotated[float | None, WHOLE_COMMAND] = None,
    max_steps: options.MaxSteps = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Windows in a step.")] = None,
    seed: options.Seed = 0,
    changes: options.Changes = None,
    register: Annotated[
        str | None,
        Option(metavar="NAME", help="Make it a version in MLflow, and the champion if it wins."),
    ] = None,
    start_from: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Go on from a trained model.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the interrupted training at --out.")
    ] = False,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to train.")] = "auto",
    as_json: Json = False,
) -> None:
    """Train a model, score it on a test period, and save it.

    What you leave out is picked from the data. Without --test-from, the model then also learns
    from the test period, so that it is up to date. Ctrl-C keeps the best model so far.
    """
    asked = options.with_changes(
        changes,
        preset=preset,
        horizon=horizon,
        window=window,
        country=country,
        spatial=spatial,
        batch_size=batch_size,
    )
    from stgnn.api.forecaster import Forecaster
    from stgnn.cli.progress import training_progress

    forecaster = Forecaster(model, seed=seed, **asked)
    with training_progress() as show:
        forecaster.fit(
            network,
            validation_from=validation_from,
            test_from=test_from,
            time_limit=time_limit,
            max_steps=max_steps,
            out=out,
            register=register,
            start_from=start_from,
            resume=resume,
            device=device,
            listeners=[show],
            started=cli.started,
        )
    registration = forecaster.registration
    if as_json:
        logged = {"run_id": forecaster.run_id, "registered": registration and vars(registration)}
        print_json({"out": str(out)} | logged | forecaster.inspect())
    else:
        _show_trained(forecaster, out)
    if register and not registration:
        later = shlex.join(["stgnn", "models", register, "--add", str(out)])
        notes.print(f"The model is saved. When the store is back, run: {later}", style="yellow")
        raise Exit(NEEDS_ATTENTION)


def compare(
    network: options.Network,
    models: Annotated[
        list[str] | None, Option("--model", metavar="NAME", help=f"Repeat for each: {MODEL_NAMES}")
    ] = None,
    blocks: Annotated[
        list[str] | None,
        Option("--spatial", metavar="BLOCK", help=f"Repeat for each: {BLOCK_NAMES}"),
    ] = None,
    twin: Annotated[bool, Option(help="Also train each model without its graph.")] = True,
    seeds: Annotated[int, Option(metavar="N", help="Trainings of each, for the spread.")] = 2,
    folds: Annotated[int, Option(metavar="N", help="Parts of the test, each with a refit.")] = 1,
    preset: options.Preset = "tuned",
    horizon: options.Horizon = None,
    window: options.Window = None,
    country: options.Country = None,
    validation_from: options.ValidationFrom = None,
    test_from: options.TestFrom = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For each training. 30 if there is no limit.")
    ] = None,
    max_steps: options.MaxSteps = None,
    changes: options.Changes = None,
    as_json: Json = False,
) -> None:
    """Score models and blocks on the same split and budget."""
    asked = options.with_changes(
        changes, preset=preset, horizon=horizon, window=window, country=country
    )
    from stgnn.api.compare import DEFAULT_MODELS, compare

    comparison = compare(
        network,
        models or DEFAULT_MODELS,
        blocks=blocks or (),
        twin=twin,
        seeds=seeds,
        folds=folds,
        validation_from=validation_from,
        test_from=test_from,
        time_limit=time_limit,
        max_steps=max_steps,
        **asked,
    )
    if as_json:
        print_json({"summary": records(comparison.summary), "runs": records(comparison.runs)})
    else:
        views.show_table(comparison.summary)


def tune(
    network: options.Network,
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="Where to save the best model.")
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="The model to tune.")] = "graph-wavenet",
    time_limit: Annotated[float, WHOLE_COMMAND] = 600,
    trials: Annotated[int | None, Option(metavar="N", min=1, help="The most trials.")] = None,
    spatial: Spatial = None,
    preset: options.Preset = "tuned",
    horizon: options.Horizon = None,
    window: options.Window = None,
    country: options.Country = None,
    validation_from: options.ValidationFrom = None,
    test_from: options.TestFrom = None,
    max_steps: options.MaxSteps = None,
    seed: options.Seed = 0,
    changes: options.Changes = None,
    as_json: Json = False,
) -> None:
    """Search a model's settings on validation, then train the best."""
    asked = options.with_changes(
        changes,
        preset=preset,
        horizon=horizon,
        window=window,
        country=country,
        spatial=spatial,
        seed=seed,
    )
    from stgnn.api.tune import tune

    tuning = tune(
        network,
        model,
        time_limit=time_limit,
        trials=trials,
        max_steps=max_steps,
        validation_from=validation_from,
        test_from=test_from,
        out=out,
        started=cli.started,
        **asked,
    )
    if as_json:
        search = {"best": tuning.best, "trials": records(tuning.trials), "run_id": tuning.run_id}
        print_json(search | {"model": tuning.model.inspect()})
        return
    views.show_table(tuning.trials)
    results.print(
        "\nBest:", *(f"--set {name}={value:.3g}" for name, value in tuning.best.items()), "\n"
    )
    _show_trained(tuning.model, out)


def _show_trained(forecaster: "Forecaster", out: Path | None) -> None:
    views.show_outcome(forecaster.fitted)
    if out:
        results.print(f"Saved the model at {out}, trained until {forecaster.fitted.trained_until}.")
    if forecaster.registration:
        results.print(str(forecaster.registration))
