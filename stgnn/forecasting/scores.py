"""Scores that accumulate as sums, so that they do not depend on how forecasts are batched."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

MODEL = "model"


@dataclass(frozen=True)
class Backtest:
    """How forecasts compared with what happened, beside the baselines."""

    start: str
    end: str
    """The first and last valid times."""
    issues: int
    variables: tuple[str, ...]
    sums: dict[str, np.ndarray]
    """For the model and each baseline, what `error_sums` gives."""
    every: int = 1
    """Steps between issue times. More than 1 only where training had no time to score them all."""
    held_out: bool = False
    """Whether this is the result kept from training, rather than one on the data given."""
    forecasts: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def mae(self) -> float:
        return _scores(self.sums[MODEL])["mae"]

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each forecaster, variable and step. Step "all" is the whole horizon."""
        return pd.DataFrame(
            {"forecaster": name, "variable": variable, "step": step, **_scores(part)}
            for name, sums in self.sums.items()
            for column, variable in enumerate(self.variables)
            for step, part in [*enumerate(sums[:, column], 1), ("all", sums[:, column])]
        )

    @property
    def verdicts(self) -> list[str]:
        """For each variable, whether the model beat the best baseline."""
        verdicts = []
        for column, variable in enumerate(self.variables):
            errors = {name: _scores(sums[:, column])["mae"] for name, sums in self.sums.items()}
            model = errors.pop(MODEL)
            if np.isnan(model):
                verdicts.append(f"{variable}: there were no readings to score.")
                continue
            best = min(errors, key=errors.__getitem__)
            figures = f"MAE {model:.4g} against {errors[best]:.4g}"
            if model > errors[best]:
                verdicts.append(f"{variable}: the model loses to the {best} baseline, {figures}.")
            elif model == errors[best]:
                verdicts.append(f"{variable}: the model ties with the {best} baseline, {figures}.")
            else:
                verdicts.append(
                    f"{variable}: the model beats the best baseline, {best}, {figures}."
                )
        return verdicts

    def to_json(self) -> dict[str, Any]:
        """The top-level scores pool the variables. `variables` has each on its own."""
        return {
            "from": self.start,
            "to": self.end,
            "issues": self.issues,
            "every": self.every,
            "held_out": self.held_out,
            **self._summary(slice(None)),
            "variables": {name: self._summary(at) for at, name in enumerate(self.variables)},
            "verdicts": self.verdicts,
        }

    def _summary(self, variables: int | slice) -> dict[str, Any]:
        def figures(sums: np.ndarray) -> dict[str, Any]:
            return {
                name: None if np.isnan(value) else value for name, value in _scores(sums).items()
            }

        summaries = {}
        for name, sums in self.sums.items():
            steps = [{"step": n, **figures(part)} for n, part in enumerate(sums[:, variables], 1)]
            summaries[name] = figures(sums[:, variables]) | {"by_step": steps}
        model = summaries.pop(MODEL)
        better = [name for name, it in summaries.items() if (it["mae"] or 0) < (model["mae"] or 0)]
        return model | {"baselines": summaries, "loses_to": better}

    def __str__(self) -> str:
        overall = self.scores.query("step == 'all'").drop(columns="step")
        return "\n".join([overall.to_string(index=False), *self.verdicts])


def error_sums(forecast: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """(step, variable, 4): the count, and the sums of |error|, error^2 and |actual|."""
    observed = ~np.isnan(actual)
    error = np.where(observed, np.abs(forecast - actual), 0)
    terms = observed, error, np.square(error), np.where(observed, np.abs(actual), 0)
    return np.stack([term.sum(axis=0).sum(axis=1) for term in terms], axis=-1)


def _scores(sums: np.ndarray) -> dict[str, float]:
    count, absolute, squared, size = sums.reshape(-1, 4).sum(axis=0).tolist()
    return {
        "mae": absolute / count if count else np.nan,
        "rmse": (squared / count) ** 0.5 if count else np.nan,
        "wape": absolute / size if size else np.nan,
        "scored": int(count),
    }
