"""Whether a mobile robot, as it was declared, can carry its arm; and if not, what to fit."""

from nbv_planner.errors import InputError
from nbv_robot.description import SIMULATED_BALLAST_KG, Description
from nbv_robot.kinematics import Kinematics


def require_stable(description: Description, kinematics: Kinematics, least_margin: float) -> None:
    """Refuse a robot that is near tipping even with its arm stowed."""
    margin = float(kinematics.tipping_margin(kinematics.stow))
    if margin >= least_margin:
        return
    where = f"{margin * 1e3:.1f} mm inside" if margin > 0 else f"{-margin * 1e3:.1f} mm outside"
    raise InputError(
        f"the robot cannot scan safely: with the arm stowed its centre of mass is {where} its "
        f"{len(description.contacts) // 2} ground contacts, and {least_margin * 1e3:.0f} mm inside "
        f"is needed. {_what_to_fit(description, least_margin)}"
    )


def _what_to_fit(description: Description, least_margin: float) -> str:
    caster = "Fit a rear caster, and set rear_caster: true"
    ballast = f"{SIMULATED_BALLAST_KG} kg of ballast, low on the left side (ballast_kg)"
    advice = {
        (True, False): f"{caster}. With {ballast}, more views are in reach",
        (False, True): f"Fit {ballast}",
        (True, True): f"{caster}; and fit {ballast}",
    }
    for (with_caster, with_ballast), words in advice.items():
        changes = {"rear_caster": True} if with_caster else {}
        more = {"ballast_kg": SIMULATED_BALLAST_KG} if with_ballast else {}
        fitted = Kinematics(description.model_copy(update=changes | more))
        if fitted.tipping_margin(fitted.stow) >= least_margin:
            return words
    return "Widen the base or add ballast, then correct ground_contacts and the URDF's masses"
