"""Merging profiles whose types differ."""

from collections.abc import Mapping, Sequence

from driftgauge.profiles import Profile
from driftgauge.tables import ColumnType


def merge_as(profiles: Sequence[Profile], types: Mapping[str, ColumnType]) -> Profile:
    """Merge profiles that may have been typed differently, as they are when a new reference arrives mid-window."""
    wanted = {name: kind for name, kind in types.items() if kind != "empty"}
    for profile in profiles:
        wanted = {name: kind for name, kind in profile.layout.types.items() if kind != "empty"} | wanted
    profiles = [profile.retyped(wanted) for profile in profiles]
    lost: dict[str, ColumnType] = {
        name: kind for profile in profiles for name, kind in profile.layout.types.items() if kind == "ignored"
    }
    return Profile.merge(profile.retyped(lost) for profile in profiles)
