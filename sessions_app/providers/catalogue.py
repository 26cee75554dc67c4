"""The profiles and models that this installation offers."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core import checks

from agents.llm import Model
from agents.profiles import Catalogue, Profile, load_profiles, policy
from agents.profiles.profile import DISPATCHER
from sessions_app.errors import Forbidden, Refusal
from sessions_app.models import Role, Workspace


@cache
def _load(data_dir: Path) -> Catalogue:
    return load_profiles(data_dir / "profiles", settings.NAVI_TOOLS)


def profiles() -> dict[str, Profile]:
    return _load(settings.NAVI_DATA_DIR).profiles


def reachable(workspace: Workspace) -> list[Profile]:
    return policy.reachable(profiles(), workspace.role)


def find(workspace: Workspace, profile_id: str) -> Profile | None:
    return policy.find(profiles(), profile_id, workspace.role)


def resolve(workspace: Workspace, profile_id: str) -> Profile:
    """That profile, or else the fallback of the account's role."""
    return find(workspace, profile_id) or policy.fallback(profiles(), workspace.role)


def require(workspace: Workspace, profile_id: str) -> Profile:
    if profile := find(workspace, profile_id):
        return profile
    if policy.find(profiles(), profile_id, Role.ADMIN):
        raise Forbidden(f"Only admins can use the profile “{profile_id}”.", code="admin_only")
    choices = ", ".join(profile.id for profile in reachable(workspace))
    raise Refusal(f"There is no such profile. Choose from: {choices}.", field="profile_id")


def model_for(profile: Profile) -> Model | None:
    if not settings.NAVI_MODEL:
        return None
    override = settings.NAVI_DISPATCHER_MODEL if profile.id == DISPATCHER else ""
    return _model(override or profile.model or settings.NAVI_MODEL)


def speech_model() -> Model | None:
    if not (name := settings.NAVI_TRANSCRIPTION_MODEL):
        return None
    model, own_base = _model(name), settings.NAVI_TRANSCRIPTION_API_BASE
    if own_base and own_base != model.api_base:
        # With no key at all, litellm would send this server the one of the provider's variable.
        model = replace(model, api_base=own_base, api_key="no-key-is-set")
    return replace(model, api_key=settings.NAVI_TRANSCRIPTION_API_KEY or model.api_key)


def fallbacks_for(model: Model) -> list[Model]:
    names = dict.fromkeys(settings.NAVI_FALLBACK_MODELS)
    return [_model(name) for name in names if name != model.name]


def models_in_use() -> dict[str, Model]:
    """By name: those of the profiles, and their fallbacks."""
    chosen = [model for profile in profiles().values() if (model := model_for(profile))]
    return {each.name: each for model in chosen for each in (model, *fallbacks_for(model))}


def _model(name: str) -> Model:
    # The address and the key are one provider's. Another must use its own variables.
    shares = _provider(name) == _provider(settings.NAVI_MODEL)
    return Model(
        name=name,
        api_base=settings.NAVI_MODEL_API_BASE if shares else "",
        api_key=settings.NAVI_MODEL_API_KEY if shares else "",
        context=settings.NAVI_MODEL_CONTEXT or None,
        timeout=settings.NAVI_MODEL_TIMEOUT,
        prices=settings.NAVI_MODEL_PRICES.get(name.lower()),
    )


def _provider(model: str) -> str:
    """The "openai" of "openai/gpt-5", or the "gpt" of "gpt-5"."""
    return re.split("[/-]", model)[0]


def check_profiles(**kwargs: Any) -> list[checks.CheckMessage]:
    return [
        checks.Warning(problem, hint="navi runs without this file.", id="navi.W001")
        for problem in _load(settings.NAVI_DATA_DIR).problems
    ]
