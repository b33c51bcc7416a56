"""Sensors that began in the test period. Once it is scored, the model may learn them too."""

from dataclasses import replace

import numpy as np

from stgnn.features.survey import LEAST_READINGS_FOR_A_SCALE, Survey
from stgnn.forecasting.fitted import Experience
from stgnn.forecasting.plan import Plan
from stgnn.forecasting.selection import Choice
from stgnn.forecasting.warm_start import rescaled


def with_late_scales(choice: Choice, survey: Survey) -> Choice:
    """Each late sensor gets a scale of its own in each member."""
    if _settled(survey).all():
        return choice
    trials, final = [], survey.final_moments.scaler(per_sensor=True)
    for trial in choice.trials:
        model = trial.member.model
        if model.settings.per_sensor_scale:
            member = rescaled(trial.member, model.features.scaler.where(_settled(survey), final))
            trial = replace(trial, member=member)
        trials.append(trial)
    return replace(choice, trials=trials)


def final_experience(plan: Plan, survey: Survey) -> Experience:
    before, after = (it.scaler(per_sensor=True) for it in (survey.moments, survey.final_moments))
    scaler = before.where(_settled(survey), after).first(len(plan.task.targets))
    experience = Experience.of(survey.final_tally, plan.grid.time(plan.split.end - 1), scaler)
    # A few readings give no scale to go by.
    seen = (survey.tally.count > 0) | (survey.final_tally.count >= LEAST_READINGS_FOR_A_SCALE)
    return replace(experience, seen=seen)


def _settled(survey: Survey) -> np.ndarray:
    """(sensor, variable): whether it had its scale before the test period."""
    return survey.final_moments.count == survey.moments.count
