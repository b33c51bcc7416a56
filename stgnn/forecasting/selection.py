"""`auto`: try the candidates, spend the time on those that lead, and blend the best."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stgnn.errors import StgnnError
from stgnn.forecasting.fitted import Member
from stgnn.forecasting.request import LEADING_MODEL
from stgnn.forecasting.workbench import Trial, Workbench
from stgnn.models import MODELS
from stgnn.models.contract import ModelSettings
from stgnn.models.neural import NeuralModel
from stgnn.training.budget import Budget
from stgnn.training.interrupt import interrupted

log = logging.getLogger(__name__)

FREE = ("last-value", "seasonal-naive", "seasonal-profile")
TRIAL_SHARES = {"ridge": 0.015, LEADING_MODEL: 0.06, "stid": 0.025, "boosted-trees": 0.05}
"""Of the budget for choosing."""
LEAST_TRIAL_SECONDS = 1.0
TWIN = f"{LEADING_MODEL}, no graph"
MOST_FINALS = 4
"""The first may take all the rest of the time. More follow if it reaches its epochs."""
GRAPH_HANDICAP = 1.01
"""The graph gains more from a long training, so it goes on unless it trails by more than this."""
ALIKE = 1.015
"""Validation cannot rank finals this close, and their mean is better than any one of them."""
BLEND_ROUNDS, WORTH_A_MEMBER = 8, 0.003
CLEAR_GAIN, STRETCHES = 0.005, 10
LEAST_STEPS_TO_JUDGE = 200
"""Before that, a network that trails the baselines says nothing of its graph."""


@dataclass(frozen=True)
class Choice:
    """The trials to keep, each with its weight in the member, and the story of the choice."""

    trials: list[Trial]
    story: dict[str, Any] = field(default_factory=dict)

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(trial.member for trial in self.trials)

    @cached_property
    def forecasts(self) -> np.ndarray:
        return np.asarray(sum(trial.member.weight * trial.forecasts for trial in self.trials))


def choose(bench: Workbench, budget: Budget) -> Choice:
    contest = _Contest(bench, budget)
    contest.try_candidates()
    contest.run_finals()
    kept = blend(bench, contest.trials, contest.finals)
    weights = {trial.label: trial.member.weight for trial in kept}
    leaderboard = [
        {"model": trial.label, "validation_mae": trial.error, "steps": trial.steps}
        | {"seconds": round(trial.seconds, 1), "weight": weights.get(trial.label, 0.0)}
        for trial in sorted(contest.trials, key=lambda trial: trial.error)
    ]
    return Choice(kept, {"leaderboard": leaderboard, **contest.graph_verdict()})


def blend(bench: Workbench, trials: list[Trial], finals: Collection[str] = ()) -> list[Trial]:
    """Greedy selection with replacement (Caruana et al.).

    It starts from the mean of the leading finals, or from the best trial if that is no final and
    validates better.
    """
    best = min(range(len(trials)), key=lambda at: trials[at].error)
    others = min(trial.error for trial in trials if trial.label not in finals)
    picks = Counter(
        at
        for at, trial in enumerate(trials)
        if trial.label in finals and trial.error <= ALIKE * trials[best].error
    )
    total: Any = sum(trials[at].forecasts for at in picks)
    if not picks or (error := bench.error(total / len(picks))) > others:
        picks, error, total = Counter([best]), trials[best].error, trials[best].forecasts
    for count in range(len(picks) + 1, BLEND_ROUNDS + 1):
        errors = [bench.error((total + trial.forecasts) / count) for trial in trials]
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
        self.bench, self.whole, self.left = bench, budget, budget
        self.seconds = budget.seconds_left
        self.trials: list[Trial] = []
        self.finals: list[str] = []

    def try_candidates(self) -> None:
        for name in FREE if self.bench.task.seasons else FREE[:1]:
            self._run(name, self._settings(name), Budget(), name)
        for name, share in TRIAL_SHARES.items():
            if interrupted():
                return
            if not self._has_time(name, LEAST_TRIAL_SECONDS):
                log.warning("There was no time to try %s. Raise --time-limit.", name)
                continue
            trial = self._run(name, settings := self._settings(name), self._slice(share), name)
            if (
                trial
                and name == LEADING_MODEL
                and self._mixes_sensors(settings)
                and not interrupted()
            ):
                # The same number of steps, so that the graph is the only difference.
                same = Budget(self._slice(share).deadline, trial.steps)
                self._run(name, settings.changed(spatial="none"), same, TWIN)

    def run_finals(self) -> None:
        """Train the leading network again from a new start, for longer."""
        networks = [trial for trial in self.trials if isinstance(trial.member.model, NeuralModel)]
        if not networks:
            return
        leader = min(
            networks, key=lambda it: it.error / (GRAPH_HANDICAP if it.label == LEADING_MODEL else 1)
        )
        least = 1.5 * leader.seconds
        for number in range(1, MOST_FINALS + 1):
            label, member = f"{leader.label}, final {number}", leader.member
            if self.left.steps == 0 or not self._has_time(label, least):
                break
            if final := self._run(member.name, member.model.settings, self.left, label):
                self.finals.append(label)
                # A much shorter run would only dilute the mean.
                least = max(least, 0.4 * final.seconds)

    def _has_time(self, label: str, seconds: float) -> bool:
        """A trial that an interrupted training had begun is always taken up again."""
        left, begun = self.left.seconds_left, label in self.bench.setup.checkpoint.records
        return not interrupted() and (left is None or left >= seconds or begun)

    def graph_verdict(self) -> dict[str, Any]:
        trials = {trial.label: trial for trial in self.trials}
        if TWIN not in trials or not trials[TWIN].error:
            return {}
        linked, twin = trials[LEADING_MODEL], trials[TWIN]
        naive = min(trials[name].error for name in FREE if name in trials)
        learning = linked.steps < LEAST_STEPS_TO_JUDGE and min(linked.error, twin.error) > naive
        if learning or twin.steps < 0.9 * linked.steps:
            return {"graph_verdict": "The trials were too short to tell whether the graph helps."}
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
        order, error = self.bench.validation.argsort(), self.bench.error
        stretches = np.array_split(order, min(STRETCHES, len(order)))
        gaps = [error(one.forecasts, at) - error(other.forecasts, at) for at in stretches]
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
        return kind.configure(request.preset, changes)

    def _slice(self, share: float) -> Budget:
        steps = self.whole.steps and max(1, round(share * self.whole.steps))
        seconds = self.seconds and max(LEAST_TRIAL_SECONDS, share * self.seconds)
        return replace(self.left.first(seconds), steps=steps)

    def _run(self, name: str, settings: ModelSettings, budget: Budget, label: str) -> Trial | None:
        try:
            member = self.bench.untrained(name, settings, label)
        except StgnnError as unsuitable:
            log.warning("Left out %s. %s", label, unsuitable)
            return None
        trial = self.bench.train(member, budget, label)
        self.trials.append(trial)
        self.left = self.left.after(trial.steps)
        return trial
