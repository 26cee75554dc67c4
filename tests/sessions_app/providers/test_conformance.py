import json
import pkgutil
from base64 import b64encode
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.calls.schemas import portable
from agents.llm import Model, complete, library
from agents.messages import Message, Picture
from agents.tools import Tool, parameters
from sessions_app.models import Workspace
from sessions_app.runs import model_calls
from synapse_app.routing import rulebook
from tests import acts, documents
from tests.servers import providers

pytestmark = pytest.mark.once


@pytest.mark.parametrize("watched", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", providers.PROVIDERS)
def test_two_tool_steps_and_a_continued_session(kind, watched, target, settings, monkeypatch):
    monkeypatch.setattr(model_calls, "_is_flood", lambda: True)
    provider, user = kind(), target.workspace.person
    rulebook.create(workspace=user.workspace, action="route", session_key="one")
    if watched:
        Workspace.objects.update(watching_until=timezone.now() + timedelta(hours=1))
    with providers.serving(provider) as url:
        settings.NAVI_MODEL, settings.NAVI_MODEL_API_BASE, settings.NAVI_MODEL_API_KEY = (
            provider.model,
            url,
            "key",
        )
        first = acts.react(target)
        acts.configure(user, instructions="The prompt has changed.")
        second = acts.react(target)
    assert provider.refusals == []
    assert [(event.status, event.detail) for event in (first, second)] == [("finished", "")] * 2
    assert (first.run.calls_made, first.run.tokens, first.run.had_errors) == (2, 330, False)
    assert second.session_id == first.session_id
    assert second.session.messages.last().content == "Done."


@pytest.mark.parametrize("kind", [providers.Gemini, providers.OpenRouter])
def test_gemini_takes_a_tool_whose_arguments_have_no_types(kind):
    loose = {"value": {}, "rows": {"type": "array"}, "page": {"minimum": 1}}
    tool = Tool("store", "Store.", portable({"properties": loose, "required": ["key"]}), run=str)
    provider = kind()
    with providers.serving(provider) as url:
        complete(Model(provider.model, url, "key"), [Message("user", "Go.")], tools=[tool])
    assert provider.refusals == []
    assert '{"type": "boolean"}' in json.dumps(provider.requests[0]).lower()
    assert tool.parse('{"key": [[null]]}') == {"key": [[None]]}


@pytest.mark.parametrize("kind", providers.PROVIDERS)
def test_a_picture_is_sent_or_said_to_be_missing(kind):
    provider, jpeg = kind(), documents.picture(kind="JPEG")
    asked = Message("user", "What is this?", pictures=(Picture("a.jpg", jpeg),))
    with providers.serving(provider) as url:
        tool = Tool("go", "Go.", parameters({}), run=str)
        reply = complete(
            Model(provider.model, url, "key"), [Message("system", "Help."), asked], tools=[tool]
        )
    sent = json.dumps(provider.requests[0])
    assert provider.refusals == []
    assert ("not shown to you" if reply.unseen else b64encode(jpeg).decode()) in sent


def test_every_name_that_navi_patches_is_still_in_litellm():
    litellm = library.load()
    owners = {pkgutil.resolve_name(owner): names for owner, names in library.STUBBED.items()}
    owners[litellm] = library.SWITCHES
    assert [
        name for owner, names in owners.items() for name in names if not hasattr(owner, name)
    ] == []
