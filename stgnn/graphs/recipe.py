"""How a network's graph is made."""

from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from stgnn.settings import Settings

Builder = Literal["auto", "edges", "nearest", "gaussian", "radius", "correlation", "none"]


class GraphRecipe(Settings):
    """A network stores this, not its outcome, since a correlation graph depends on the period.

    `auto` takes the edge list if there is one, else `nearest` if there are coordinates, else
    `correlation`.
    """

    builder: Builder = "auto"
    neighbours: PositiveInt = 8
    """Links into each sensor, for `nearest` and `correlation`."""
    radius: PositiveFloat | None = None
    """For `radius`: kilometres with latitude and longitude, else the unit of x and y."""
    rebuild_every: PositiveInt | None = None
    """Steps between rebuilds of a correlation graph. Unset, it is built once."""
    trailing: PositiveInt | None = None
    """Steps of readings behind each rebuild. Unset, it is `rebuild_every`."""

    @model_validator(mode="after")
    def _options_suit_the_builder(self) -> Self:
        if (self.builder == "radius") != (self.radius is not None):
            raise ValueError("--graph radius and --radius go together")
        if self.rebuild_every and self.builder != "correlation":
            raise ValueError("--rebuild-every needs --graph correlation")
        if self.trailing and not self.rebuild_every:
            raise ValueError("--trailing needs --rebuild-every")
        if self.rebuild_every and self.trailing_steps < 3:
            raise ValueError("a correlation needs at least 3 steps: raise --trailing")
        return self

    @property
    def trailing_steps(self) -> int:
        return self.trailing or self.rebuild_every or 0

    @property
    def history(self) -> int:
        """Steps of readings, before a time, that the graph at that time depends on."""
        return (self.rebuild_every or 0) + self.trailing_steps
