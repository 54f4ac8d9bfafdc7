"""The base of every group of robot settings, and the limits of an arm."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    """Checked values that a node also offers as its parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ArmLimits(Settings):
    joint_speed: float = Field(default=1.5, gt=0)
    joint_acceleration: float = Field(default=3.0, gt=0)
    clearance: float = Field(default=0.03, ge=0)  # from the floor and from the keep-out
    tipping_margin: float = Field(default=0.02, ge=0)  # of the centre of mass
    speed_scale: float = Field(default=1.0, gt=0, le=1)
