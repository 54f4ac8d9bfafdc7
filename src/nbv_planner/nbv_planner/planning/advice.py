"""What is missing from a scan, why, and what to do, in plain words."""

from dataclasses import dataclass

WORTH_TELLING = 0.02  # of the surface

NOTHING_SEEN = (
    "No frame has seen the object yet: check that it is inside the region, "
    "and neither too near nor too far for this camera."
)
NO_VIEW_LEFT = "Every view is used, out of reach or below the support."


@dataclass(frozen=True)
class Missing:
    """Shares of the object's outer surface that are still unseen, by cause."""

    in_reach: float
    out_of_reach: float
    underneath: float
    unreadable: float


def advise(missing: Missing, done: bool) -> str:
    """A sentence for each cause, the largest first."""
    causes = [
        (
            missing.underneath,
            "is underneath, on or facing the support: turn the object over and scan it again.",
        ),
        (
            missing.out_of_reach,
            "is out of reach of the views on offer: turn or move the object, or add views.",
        ),
        (
            missing.unreadable,
            "gave no reading, as dark, shiny and clear surfaces do: coat it with scanning spray.",
        ),
    ]
    if done:
        causes.append((missing.in_reach, "is in small gaps: each would take a view of its own."))
    else:
        causes.append((missing.in_reach, "can still be seen from views in reach: keep scanning."))
    sentences = [
        f"About {min(share, 0.99):.0%} of the surface {text}"
        for share, text in sorted(causes, reverse=True)
        if share >= WORTH_TELLING
    ]
    if sentences:
        return " ".join(sentences)
    return "Nothing of note is missing." if done else "Only small gaps are left: keep scanning."
