"""`auto`: try the candidates, spend the time on those that lead, and blend the best."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

import numpy as np

from stgnn.errors import StgnnError
from stgnn.forecasting.plan import LEADING_MODEL
from stgnn.forecasting.workbench import Trial, Workbench
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.models.neural import NeuralModel
from stgnn.training.budget import Budget
from stgnn.training.hardware import load_optimisers

log = logging.getLogger(__name__)

FREE = ("last-value", "seasonal-naive", "seasonal-profile")
TRIAL_SHARES = {"ridge": 0.02, LEADING_MODEL: 0.09, "stid": 0.04, "boosted-trees": 0.12}
"""Of the budget for choosing."""
LEAST_TRIAL_SECONDS = 1.0
TWIN = f"{LEADING_MODEL}, no graph"
MOST_SENSORS_FOR_A_LEARNED_GRAPH = 1000
FINALS, MOST_FINALS = 2, 4
"""Runs that share the rest of the time. More follow if these end early."""
CONTENDER = 1.04
"""A candidate within this factor of the leader gets a place in the finals."""
BLEND_ROUNDS, WORTH_A_MEMBER = 12, 0.001
CLEAR_GAIN, STRETCHES = 0.005, 10


@dataclass(frozen=True)
class Choice:
    """The trials to keep, each with its weight in the member, and the story of the choice."""

    trials: list[Trial]
    story: dict[str, Any] = field(default_factory=dict)

    @property
    def forecasts(self) -> np.ndarray:
        return np.asarray(sum(trial.member.weight * trial.forecasts for trial in self.trials))


def choose(bench: Workbench, budget: Budget) -> Choice:
    contest = _Contest(bench, budget)
    contest.try_candidates()
    contest.run_finals()
    kept = blend(bench, contest.trials)
    weights = {trial.label: trial.member.weight for trial in kept}
    leaderboard = [
        {"model": trial.label, "validation_mae": trial.error, "steps": trial.steps}
        | {"seconds": round(trial.seconds, 1), "weight": weights.get(trial.label, 0.0)}
        for trial in sorted(contest.trials, key=lambda trial: trial.error)
    ]
    return Choice(kept, {"leaderboard": leaderboard, **contest.graph_verdict()})


def blend(bench: Workbench, trials: list[Trial]) -> list[Trial]:
    """Greedy selection with replacement (Caruana et al.). It starts from the best trial alone."""
    actual = bench.actual
    best = min(range(len(trials)), key=lambda at: trials[at].error)
    picks, error, total = Counter([best]), trials[best].error, trials[best].forecasts
    for count in range(2, BLEND_ROUNDS + 1):
        errors = [bench.error((total + trial.forecasts) / count, actual) for trial in trials]
        # Each member slows every forecast, so a new one must earn its place.
        toll = [
            1 + WORTH_A_MEMBER * it.member.model.cost * (at not in picks)
            for at, it in enumerate(trials)
        ]
        pick = int(np.argmin(np.multiply(errors, toll)))
        if errors[pick] * toll[pick] >= error:
            break
        picks[pick] += 1
        error, total = errors[pick], total + trials[pick].forecasts
    return [
        replace(trials[at], member=replace(trials[at].member, weight=count / picks.total()))
        for at, count in picks.most_common()
    ]


class _Contest:
    def __init__(self, bench: Workbench, budget: Budget) -> None:
        load_optimisers()
        self.bench, self.whole, self.left = bench, budget, budget
        self.seconds = budget.seconds_left
        self.trials: list[Trial] = []

    def try_candidates(self) -> None:
        for name in FREE if self.bench.task.seasons else FREE[:1]:
            self._run(name, self._settings(name), Budget(), name)
        for name, share in TRIAL_SHARES.items():
            if self.left.seconds_left is not None and self.left.seconds_left < LEAST_TRIAL_SECONDS:
                log.warning("There was no time to try %s. Raise --time-limit.", name)
                continue
            trial = self._run(name, settings := self._settings(name), self._slice(share), name)
            if trial and name == LEADING_MODEL and self._mixes_sensors(settings):
                # The same number of steps, so that the graph is the only difference.
                same = Budget(self._slice(share).deadline, trial.steps)
                self._run(name, settings.changed(spatial="none"), same, TWIN)

    def run_finals(self) -> None:
        """Train the leading networks again from a new start, for longer."""
        networks = [trial for trial in self.trials if isinstance(trial.member.model, NeuralModel)]
        networks.sort(key=lambda trial: trial.error)
        leaders = [trial for trial in networks if trial.error <= CONTENDER * networks[0].error]
        for number, leader in zip(range(MOST_FINALS), cycle(leaders[:FINALS])):
            seconds, steps = self.left.seconds_left, self.left.steps
            if steps == 0 or (seconds is not None and seconds < 1.5 * leader.seconds):
                break
            budget = self.left.share(1 / max(1, FINALS - number))
            member = leader.member
            self._run(
                member.name, member.model.settings, budget, f"{leader.label}, final {number + 1}"
            )

    def graph_verdict(self) -> dict[str, Any]:
        trials = {trial.label: trial for trial in self.trials}
        if TWIN not in trials or not trials[TWIN].error:
            return {}
        linked, twin = trials[LEADING_MODEL], trials[TWIN]
        gain = 1 - linked.error / twin.error
        verdict = "made no clear difference"
        if abs(gain) >= CLEAR_GAIN and self._differ_throughout(linked, twin):
            verdict = "helped" if gain > 0 else "did not help"
        return {
            "graph_gain": gain,
            "graph_verdict": f"The graph {verdict}: after the same steps, {LEADING_MODEL} had a "
            f"validation MAE of {linked.error:.4g} with it and {twin.error:.4g} "
            "without.",
        }

    def _differ_throughout(self, one: Trial, other: Trial) -> bool:
        """Whether the gap is over twice its standard error, among stretches of validation."""
        actual, error = self.bench.actual, self.bench.error
        stretches = np.array_split(self.bench.validation.argsort(), min(STRETCHES, len(actual)))
        gaps = [
            error(one.forecasts[at], actual[at]) - error(other.forecasts[at], actual[at])
            for at in stretches
        ]
        return bool(abs(np.mean(gaps)) * (len(gaps) - 1) ** 0.5 > 2 * np.std(gaps))

    def _mixes_sensors(self, settings: Any) -> bool:
        return settings.mixes_sensors and len(self.bench.task.sensors) > 1

    def _settings(self, name: str) -> ModelSettings:
        """The user's changes are to the networks, and only `spatial=none` reaches the others."""
        kind, request = MODELS[name], self.bench.plan.request
        changes = dict(request.changes)
        if name != LEADING_MODEL:
            shared = changes.keys() - {"spatial"} if issubclass(kind, NeuralModel) else set()
            shared |= {"covariates"} | ({"spatial"} if changes.get("spatial") == "none" else set())
            changes = {
                key: changes[key]
                for key in shared & changes.keys() & kind.settings_class.model_fields.keys()
            }
        elif len(self.bench.task.sensors) > MOST_SENSORS_FOR_A_LEARNED_GRAPH:
            changes.setdefault("adjacency", "given")
        return kind.configure(request.preset, changes)

    def _slice(self, share: float) -> Budget:
        steps = self.whole.steps and max(1, round(share * self.whole.steps))
        seconds = self.seconds and max(LEAST_TRIAL_SECONDS, share * self.seconds)
        return replace(self.left.first(seconds), steps=steps)

    def _run(self, name: str, settings: ModelSettings, budget: Budget, label: str) -> Trial | None:
        try:
            member = self.bench.untrained(name, settings)
        except StgnnError as unsuitable:
            log.warning("Left out %s. %s", label, unsuitable)
            return None
        trial = self.bench.train(member, budget, label)
        self.trials.append(trial)
        if self.left.steps is not None:
            self.left = replace(self.left, steps=max(0, self.left.steps - trial.steps))
        return trial
