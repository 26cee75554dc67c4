"""A voice note from espeak-ng, heard by a real Whisper. `make real` sets that up."""

import os
import subprocess

import pytest

from synapse_app.models import Delivery
from synapse_app.targets import bots
from tests import acts
from tests.factories import RuleFactory
from tests.servers.bot_api import update
from tests.servers.programs import find

API_BASE = os.environ.get("NAVI_TEST_TRANSCRIPTION_API_BASE")

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(not API_BASE, reason="`make real` runs this"),
]


def spoken(sentence):
    """Opus in Ogg, as Telegram's apps record it."""
    speak = [find("espeak-ng"), "--stdout", "-v", "en-us", "-s", "140", sentence]
    wave = subprocess.check_output(speak)
    return subprocess.check_output(
        [find("opusenc"), "--quiet", "--ignorelength", "-", "-"], input=wave
    )


def test_a_rule_routes_a_voice_note_by_its_words(user, telegram, settings):
    settings.NAVI_TRANSCRIPTION_MODEL = "openai/whisper-tiny"
    settings.NAVI_TRANSCRIPTION_API_BASE = API_BASE
    bot = bots.connect(workspace=user.workspace, token=telegram.token, allowed_chats=[7])
    RuleFactory(
        workspace=user.workspace, action="notify", condition="contains(transcript, 'morning')"
    )
    telegram.files["note"] = spoken("Please call the office tomorrow morning.")
    acts.post(bot, update(7, "", voice={"file_id": "note"}))
    acts.work(delivery := Delivery.objects.get())
    print(delivery.envelope["transcript"])
    assert "the office tomorrow morning" in delivery.envelope["transcript"].lower()
    assert (delivery.status, delivery.reason) == ("finished", "rule")
