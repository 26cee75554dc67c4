"""Profiles: a prompt and a set of tools each, kept as TOML files beside this one."""

from agents.profiles.catalogue import Catalogue, load_profiles
from agents.profiles.profile import Profile

__all__ = ["Catalogue", "Profile", "load_profiles"]
