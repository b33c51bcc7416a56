"""Arguments and options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stgnn.errors import StgnnError

OWN_OPTIONS = {"model", "seed", "out", "time_limit", "max_steps", "validation_from", "test_from"}
OWN_OPTIONS |= {"seeds", "folds", "twin", "trials"}

Network = Annotated[Path, Argument(metavar="NETWORK", help="A folder from `stgnn ingest`.")]
Model = Annotated[
    str, Argument(metavar="MODEL", help="A folder from `stgnn train`, or models:/NAME@champion.")
]
Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="A network, or files like those the model was trained from."),
]
Quantiles = Annotated[
    list[float] | None, Option(metavar="Q", help="A quantile beside 0.1 and 0.9. Repeat for more.")
]
MaxAge = Annotated[
    str | None,
    Option(metavar="30min", help="When the newest reading is stale. Unset, an hour or 3 steps."),
]
Preset = Annotated[str, Option(metavar="tuned|paper", help="Sizes, inputs and recipe.")]
Horizon = Annotated[int | None, Option(metavar="STEPS", help="How far to forecast.")]
Window = Annotated[int | None, Option(metavar="STEPS", help="Recent readings to use.")]
Country = Annotated[
    str | None,
    Option(metavar="CODE", help="Whose public holidays: NZ, DE-BY, none. Unset, a guess."),
]
ValidationFrom = Annotated[
    str | None, Option(metavar="TIME", help="The first target used to choose weights.")
]
TestFrom = Annotated[str | None, Option(metavar="TIME", help="Learn nothing from this time on.")]
MaxSteps = Annotated[
    int | None, Option(metavar="N", help="Optimiser steps. Alone, it makes a seed repeat exactly.")
]
Seed = Annotated[int, Option(metavar="N", help="For the first weights and the batches.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the preset.")
]


def with_changes(changes: list[str] | None, **given: Any) -> dict[str, Any]:
    """`Forecaster`'s options: those given, and then each --set."""
    options = {name: value for name, value in given.items() if value is not None}
    for text in changes or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise StgnnError(f'--set takes KEY=VALUE, such as channels=64, not "{text}".')
        if (key := key.replace("-", "_")) in OWN_OPTIONS:
            raise StgnnError(f"{key} is not a setting. Use --{key.replace('_', '-')}.")
        try:
            options[key] = json.loads(value) if value.startswith("[") else value
        except ValueError:
            raise StgnnError(f'"{value}" is not a list. Write it like [0.2,0.5].') from None
    return options
