"""Which profiles an account may use."""

from collections.abc import Mapping

from agents.profiles.profile import ASSISTANT, SECRETARY, Profile, fold_id

ADMIN = "admin"


def admin_only_blocked(profile: Profile, role: str) -> bool:
    return profile.admin_only and role != ADMIN


def reachable(profiles: Mapping[str, Profile], role: str) -> list[Profile]:
    return [p for p in profiles.values() if not p.hidden and not admin_only_blocked(p, role)]


def find(profiles: Mapping[str, Profile], profile_id: str, role: str) -> Profile | None:
    wanted = fold_id(profile_id)
    return next((p for p in reachable(profiles, role) if p.id == wanted), None)


def fallback(profiles: Mapping[str, Profile], role: str) -> Profile:
    return profiles[SECRETARY if role == ADMIN else ASSISTANT]
