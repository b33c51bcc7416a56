"""What `fit(register=NAME)` does before and after training. A store that fails costs no model."""

from dataclasses import dataclass, replace
from typing import Self

from stgnn.forecasting import folder
from stgnn.forecasting.fitted import FittedModel
from stgnn.tracking.runs import log_untracked
from stgnn.tracking.sources import checked_name
from stgnn.tracking.store import Store, or_warn
from stgnn.tracking.versions import Registration, add_version, current_champion


@dataclass(frozen=True)
class Candidacy:
    """A bid to become the champion of `name`. Without a name, it does nothing."""

    name: str | None
    rival: FittedModel | None = None
    rival_uri: str | None = None

    @classmethod
    def open(cls, name: str | None) -> Self:
        if name is not None:
            checked_name(name)
            with or_warn(f"The champion of {name} could not be fetched, and will not be replaced"):
                if champion := current_champion(name):
                    return cls(name, folder.load(champion.folder), champion.uri)
        return cls(name)

    def signed(self, model: FittedModel) -> FittedModel:
        """The model, with a note of which version it was tested against."""
        if "challenge" not in model.training:
            return model
        challenge = model.training["challenge"] | {"champion": self.rival_uri}
        return replace(model, training=model.training | {"challenge": challenge})

    def register(self, model: FittedModel, run_id: str | None) -> Registration | None:
        """`run_id` is the run that holds the model, if one does."""
        if self.name is not None:
            with or_warn(f"The model was not registered as {self.name}"):
                store = Store(create=True)
                return add_version(store, self.name, run_id or log_untracked(store, model), model)
        return None
