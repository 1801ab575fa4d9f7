"""Two profiles as they are judged: whole, with small segments pooled and rare labels hashed."""

from driftgauge.profiles.hashed_labels import FEWEST_QUOTED
from driftgauge.profiles.layout import Part
from driftgauge.profiles.profile import Profile, common_labels, label_columns, large_vocabularies_of


def comparable(reference: Profile, current: Profile) -> tuple[Profile, Profile]:
    """No rare label of a large vocabulary has a name, so none can be quoted."""
    labels = label_columns([reference, current])
    large = large_vocabularies_of(labels)
    common = common_labels(labels, large)
    reference, current = reference.without_windows(), current.without_windows()
    recurring = [one for one in current.segments if current.parts[Part(None, one)].rows >= FEWEST_QUOTED]
    reference = reference.pooled(recurring, fewest_rows=FEWEST_QUOTED).naming_only(common)
    return reference, current.pooled(reference.segments, large, FEWEST_QUOTED).naming_only(common)
