"""The base of every group of robot settings."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Checked values that a node also offers as its parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
