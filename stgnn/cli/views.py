"""Forecasts, scores and models as text."""

from typing import TYPE_CHECKING

from stgnn.cli.console import print_facts, print_table, results
from stgnn.reports.text import cell, heading, number

if TYPE_CHECKING:
    import pandas as pd

    from stgnn.forecasting.fitted import FittedModel
    from stgnn.forecasting.scores import Backtest

SHOWN_SERIES, SHOWN_STEPS = 25, 4
ERRORS = ["mae", "rmse", "wape", "mape"]


def show_table(table: "pd.DataFrame") -> None:
    """Any table. A column's name decides how its figures are written."""
    rows = ([cell(*it) for it in row.items()] for row in table.to_dict("records"))
    print_table([heading(name) for name in table], rows)


def show_backtest(result: "Backtest", by: str | None = None) -> None:
    """The overall scores, after those `by` step, sensor, hour or community."""
    title = "Held-out scores, kept from training" if result.held_out else "Scores"
    spacing = f", one in {result.every}, for lack of time" if result.every > 1 else ""
    results.print(
        f"{title}: {result.start} to {result.end}, {result.issues:,} issue times{spacing}"
    )
    every_score = result.scores
    for variable, floor, verdict in zip(
        result.variables, result.mape_floor, result.verdicts, strict=True
    ):
        scores = every_score[every_score["variable"] == variable]
        if len(result.variables) > 1:
            results.print(f"\n{variable}", style="bold")
        if by:
            results.print()
            show_table(_by_step(scores) if by == "step" else _by_group(result, by, variable))
        overall = scores[scores["step"] == "all"]
        results.print()
        show_table(overall[["forecaster", *ERRORS, "scored"]])
        model = overall.iloc[0]
        if model["scored"]:
            results.print(
                f"\nq0.1 to q0.9 covers {model['coverage']:.1%} of the readings. Its mean width is "
                f"{number(model['width'])}, and the pinball loss {number(model['pinball'])}.\n"
                f"MAPE leaves out the {model['mape_left_out']:.1%} below {number(floor)}."
            )
        results.print(verdict, style="bold")


def show_forecast(table: "pd.DataFrame") -> None:
    """A few steps of the first sensors."""
    results.print(f"Forecast issued at {table['issue_time'].iloc[0]}")
    _show_steps(table.rename(columns={"sensor_id": "sensor"}), "sensor", "status")
    results.print(f"--out FILE writes all {len(table):,} rows, with intervals.")


def show_community_means(table: "pd.DataFrame") -> None:
    """A few steps of the largest communities."""
    groups = table.groupby(["community", "variable", "step", "valid_time"], as_index=False)
    means = groups.agg(forecast=("forecast", "mean"), sensors=("forecast", "size"))
    results.print(f"Mean forecast of each community, issued at {table['issue_time'].iloc[0]}")
    _show_steps(means.astype({"community": str}), "community", "sensors")
    results.print(f"--out FILE writes all {len(table):,} rows, each with its community.")


def _show_steps(table: "pd.DataFrame", label: str, remark: str) -> None:
    """A row for each `label` and variable, which ends with its `remark`."""
    horizon = int(table["step"].max())
    steps = {max(1, horizon * part // (SHOWN_STEPS - 1)) for part in range(SHOWN_STEPS)}
    keys = [label, "variable"] if table["variable"].nunique() > 1 else [label]
    first = table[: SHOWN_SERIES * horizon]
    series = list(first[first["step"].isin(steps)].groupby(keys, sort=False))
    print_table(
        [label, *series[0][1]["valid_time"].dt.strftime("%Y-%m-%d\n%H:%M"), remark],
        (
            [" ".join(key), *map(number, rows["forecast"]), cell(remark, rows[remark].iloc[0])]
            for key, rows in series
        ),
    )


def show_model(model: "FittedModel") -> None:
    facts = model.describe()
    inputs = [f"{name} ({role})" for role in ("past", "known") for name in facts[role]]
    inputs += [f"holidays of {facts['country']}"] if facts["country"] else []
    members = (
        f"{it['weight']:.0%} {it['model']} (block: {it['settings'].get('spatial', 'none')})"
        for it in facts["members"]
    )
    print_facts(
        {
            "Model": "{model}, {preset} preset, {parameters:,} parameters".format(**facts),
            "Members": ", ".join(members),
            "Graph": facts["graph"],
            "Targets": f"{', '.join(facts['targets'])}, at {facts['sensors']:,} sensors",
            "Covariates": ", ".join(inputs) or "none",
            "Steps": "{step}: window {window}, horizon {horizon}".format(**facts),
            "History": "{history:,} steps are read for a forecast".format(**facts),
            "Time zone": facts["timezone"] or "none",
            "Training": "{steps:,} steps, validation MAE {validation_mae:.4g}".format(**facts),
            "Trained until": facts["trained_until"],
        }
    )
    results.print()
    show_outcome(model)


def show_outcome(model: "FittedModel") -> None:
    """What won, whether the graph helped, and the held-out scores."""
    import pandas as pd

    training = model.training
    if "leaderboard" in training:
        show_table(pd.DataFrame(training["leaderboard"]))
        results.print(
            f"\nThe weighted blend has a validation MAE of {training['validation_mae']:.4g}."
        )
        results.print(training.get("graph_verdict", "The graph was not put to the test."), "\n")
    if model.held_out:
        show_backtest(model.held_out)


def _by_step(scores: "pd.DataFrame") -> "pd.DataFrame":
    (_, model), *baselines = scores.groupby("forecaster", sort=False)
    beside = {f"{name}\n_mae": rows["mae"].to_numpy() for name, rows in baselines}
    return model[["step", "mae", "rmse", "wape"]].assign(**beside, scored=model["scored"])


def _by_group(result: "Backtest", by: str, variable: str) -> "pd.DataFrame":
    table = getattr(result, f"by_{by}")
    table = table.sort_values("mae", ascending=False) if by == "sensor" else table
    labels = table.columns[1 : table.columns.get_loc("mae")]
    return table.loc[table["variable"] == variable, [*labels, *ERRORS, "coverage", "scored"]]
