"""Forecasts, scores and models as text."""

from typing import TYPE_CHECKING

from stgnn.cli.console import print_facts, print_table, results

if TYPE_CHECKING:
    import pandas as pd

    from stgnn.forecasting.fitted import FittedModel
    from stgnn.forecasting.scores import Backtest

SHOWN_SERIES, SHOWN_STEPS = 25, 4


def show_backtest(result: "Backtest", *, by_step: bool = True) -> None:
    title = "Held-out scores, kept from training" if result.held_out else "Scores"
    spacing = f", one in {result.every}, for lack of time" if result.every > 1 else ""
    results.print(
        f"{title}: {result.start} to {result.end}, {result.issues:,} issue times{spacing}"
    )
    groups = result.scores.groupby("variable", sort=False)
    for (variable, scores), verdict in zip(groups, result.verdicts, strict=True):
        results.print()
        if by_step:
            _show_steps(scores)
            results.print()
        overall = scores[scores["step"] == "all"].itertuples()
        print_table(
            [variable, "MAE", "RMSE", "WAPE", "scored"],
            ([row.forecaster, *_errors(row), f"{row.scored:,}"] for row in overall),
        )
        results.print()
        results.print(verdict, style="bold")


def show_forecast(table: "pd.DataFrame") -> None:
    """A few steps of the first sensors."""
    horizon = int(table["step"].max())
    steps = sorted({max(1, horizon * part // (SHOWN_STEPS - 1)) for part in range(SHOWN_STEPS)})
    series = list(table[table["step"].isin(steps)].groupby(["sensor_id", "variable"], sort=False))
    several = table["variable"].nunique() > 1
    results.print(f"Forecast issued at {table['issue_time'].iloc[0]}")
    print_table(
        [
            "sensor",
            *(time.strftime("%Y-%m-%d\n%H:%M") for time in series[0][1]["valid_time"]),
            "status",
        ],
        (
            [
                f"{sensor} {variable}" if several else sensor,
                *map(number, rows["forecast"]),
                rows["status"].iloc[0],
            ]
            for (sensor, variable), rows in series[:SHOWN_SERIES]
        ),
    )
    results.print(f"Part of {len(table):,} rows. --out FILE writes them all, with intervals.")


def show_model(model: "FittedModel") -> None:
    facts = model.describe()
    inputs = [f"{name} ({role})" for role in ("past", "known") for name in facts[role]]
    spatial = facts["settings"].get("spatial", "none")
    print_facts(
        {
            "Model": "{model}, {preset} preset, {parameters:,} parameters".format(**facts),
            "Graph": f"{facts['graph']}, through the spatial block {spatial}",
            "Targets": f"{', '.join(facts['targets'])}, at {facts['sensors']:,} sensors",
            "Covariates": ", ".join(inputs) or "none",
            "Steps": "{step}: window {window}, horizon {horizon}, history {history:,}".format(
                **facts
            ),
            "Time zone": facts["timezone"] or "none",
            "Training": "{steps:,} steps, validation MAE {validation_mae:.4g}".format(**facts),
            "Trained until": facts["trained_until"],
        }
    )
    if model.held_out:
        results.print()
        show_backtest(model.held_out, by_step=False)


def number(value: float) -> str:
    """About four significant digits, and a dash for no value."""
    if value != value:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _show_steps(scores: "pd.DataFrame") -> None:
    steps = [list(rows.itertuples()) for _, rows in scores.groupby("step", sort=False)]
    print_table(
        [
            "step",
            "MAE",
            "RMSE",
            "WAPE",
            *(f"{row.forecaster}\nMAE" for row in steps[0][1:]),
            "scored",
        ],
        (
            [
                str(model.step),
                *_errors(model),
                *(number(row.mae) for row in others),
                f"{model.scored:,}",
            ]
            for model, *others in steps
        ),
    )


def _errors(row: "pd.Series") -> list[str]:
    return [number(row.mae), number(row.rmse), "-" if row.wape != row.wape else f"{row.wape:.1%}"]
