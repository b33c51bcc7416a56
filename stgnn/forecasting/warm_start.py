"""Going on from a trained model, on newer readings and perhaps other sensors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import pad

from stgnn.features.pipeline import Features
from stgnn.features.scaling import Scaler
from stgnn.forecasting.fitted import FittedModel, Member
from stgnn.forecasting.likeness import Likeness
from stgnn.forecasting.request import HOW_TO_TRAIN
from stgnn.forecasting.selection import Choice
from stgnn.forecasting.workbench import Workbench
from stgnn.models.contract import Model
from stgnn.models.neural import NeuralModel
from stgnn.nn.spatial.partition import LinkImportance
from stgnn.training.budget import Budget
from stgnn.training.tensors import Tensors


def warm_start(bench: Workbench, parent: FittedModel, budget: Budget) -> Choice:
    """The parent's blend, with its networks trained on and its other members fitted again."""
    trials, since = [], max(1, parent.first_unseen(bench.plan.grid))
    changes = {key: it for key, it in bench.plan.request.changes.items() if key in HOW_TO_TRAIN}
    seen = np.asarray(parent.experience.seen.any(axis=1))
    for number, old in enumerate(parent.members):
        label = f"{old.name} {number + 1}" if len(parent.members) > 1 else old.name
        share = budget.share(1 / (len(parent.members) - number))
        if isinstance(old.model, NeuralModel):
            fresh = bench.untrained(old.name, old.model.settings.changed(**changes), label)
            model = _transplanted(old.model, fresh.model, seen, bench.likeness)
            trial = bench.train(replace(old, model=model), share, label, since=since)
        else:
            fresh = bench.untrained(old.name, old.model.settings, label)
            trial = bench.train(replace(old, model=fresh.model), share, label)
        trials.append(trial)
        budget = budget.after(trial.steps)
    return Choice(trials)


def rescaled(member: Member, scaler: Scaler) -> Member:
    """The same weights behind another scaler."""
    old = member.model
    model = type(old)(old.settings, replace(old.features, scaler=scaler), old.links)
    model.restore(old.tensors())
    return replace(member, model=model)


def _transplanted(old: NeuralModel, fresh: Model, seen: np.ndarray, likeness: Likeness) -> Model:
    """The old weights for the fresh model's sensors.

    One that is new starts from the mean of those most like it, or else of all.
    """
    positions = old.task.ids.get_indexer(fresh.features.task.ids)
    positions = np.where(seen[positions], positions, -1)
    features = _features(old.features, fresh.features, positions)
    model = type(old)(fresh.settings, features, fresh.links)
    tensors, axes = model.tensors(), _sensor_axes(old)
    heirs, donors = likeness.heirs(model, torch.from_numpy(positions >= 0))
    for name, tensor in old.tensors().items():
        for axis in axes[name]:
            if tensor.is_floating_point():
                new = tensor.mean(dim=axis, keepdim=True)
            else:  # Numbers of regions, which are cut again if a sensor has none.
                new = torch.full_like(tensor.narrow(axis, 0, 1), -1)
            rows = torch.from_numpy(positions % (len(seen) + 1))
            tensor = torch.cat([tensor, new], dim=axis).index_select(axis, rows)
            if tensor.is_floating_point():
                by_sensor = tensor.movedim(axis, 0)
                by_sensor[heirs] = by_sensor[donors].mean(1)
        if tensor.shape == tensors[name].shape:
            tensors[name] = tensor
    model.restore(tensors | _link_weights(old, model, positions))
    return model


def _features(old: Features, fresh: Features, positions: np.ndarray) -> Features:
    """The old weights fit the old inputs, so each sensor that was known keeps its own."""
    known = (positions >= 0)[:, None]
    scaler = Scaler(old.scaler.centre[positions], old.scaler.scale[positions])
    attributes = old.attributes[positions] * known
    if fresh.attributes.shape == attributes.shape:
        attributes = np.where(known, attributes, fresh.attributes)
    return replace(fresh, scaler=scaler.where(known, fresh.scaler), attributes=attributes)


def _sensor_axes(model: NeuralModel) -> dict[str, list[int]]:
    """The axes of each tensor that run over the sensors: those that grow with one sensor more."""
    features, count = model.features, len(model.task.sensors)
    again = np.r_[np.arange(count), 0]
    larger = replace(
        features,
        task=model.task.changed(sensors=(*model.task.sensors, "")),
        scaler=Scaler(features.scaler.centre[again], features.scaler.scale[again]),
        attributes=features.attributes[again],
    )
    grown = type(model)(model.settings, larger, model.links).tensors()
    return {
        name: [
            axis
            for axis, sizes in enumerate(zip(tensor.shape, grown[name].shape, strict=True))
            if sizes == (count, count + 1)
        ]
        for name, tensor in model.tensors().items()
    }


def _link_weights(old: NeuralModel, new: NeuralModel, positions: np.ndarray) -> Tensors:
    """Each link that both graphs have keeps its importance."""
    weights, held = {}, dict(old.named_modules())
    for name, module in new.named_modules():
        if isinstance(module, LinkImportance):
            ends = positions[np.stack(np.divmod(module.pairs[:-1].numpy(), len(positions)))]
            pairs = np.where((ends >= 0).all(axis=0), ends[0] * len(old.task.sensors) + ends[1], -1)
            places = pd.Index(held[name].pairs.numpy()).get_indexer(pairs)
            weights[f"{name}.change"] = pad(held[name].change.detach(), (0, 1))[places]
    return weights
