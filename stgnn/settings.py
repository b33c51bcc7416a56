"""The base of all typed settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stgnn.errors import StgnnError, unknown

Share = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """Immutable, validated, and stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Build from a user's values, and name the first that is wrong."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            place = f"{fault['loc'][0]} cannot be {fault['input']!r}: " if fault["loc"] else ""
            raise StgnnError(f"{place}{cause}.") from None

    def changed(self, **changes: Any) -> Self:
        """A copy with some values replaced."""
        return self.checked(dict(self) | changes)
