"""What the scripted model says in the demo. It knows the samples, and admits to knowing no more."""

import json
import re
from itertools import dropwhile, takewhile

from agents.scripted import Answer, Prompt, call, route
from navi_project.demo import samples

APOLOGY = (
    "I am the demo's **scripted stand-in**, not a language model, so I have answers only for the "
    "sample events. Set `NAVI_MODEL` and start the demo again to talk to a real one."
)
UNKNOWN_EVENT = route(understood="The scripted stand-in has no routing of its own for this event.")

_SAMPLES = {sample.event_id: sample for sample in samples.ALL}
_EVENT = re.compile(r"<event>\n(.*)\n</event>")


def answer(prompt: Prompt) -> Answer:
    known = _samples_in_turn(prompt)
    if prompt.is_dispatch:
        return next((sample.routing for sample in known if sample.routing), UNKNOWN_EVENT)
    if not known and "follow_up.due" in prompt.last:
        return Answer("I have no way to reach that host, so please check it yourself.")
    if not known:
        return Answer(APOLOGY, chunk_delay=0.02)
    latest = known[-1]
    if prompt.messages[-1]["role"] == "tool":
        if prompt.last.startswith("Error"):
            return Answer(f"The call did not go through, so nothing changed.\n\n> {prompt.last}")
    elif latest.tool:
        name, arguments = latest.tool
        return call(name, **arguments)
    text = "\n".join(sample.answer for sample in known)
    return Answer(text, delay=latest.seconds, chunk_delay=0.02)


def _samples_in_turn(prompt: Prompt) -> list[samples.Sample]:
    """Those in the latest unbroken run of user messages."""
    earlier = dropwhile(lambda message: message["role"] != "user", reversed(prompt.messages))
    turn = list(takewhile(lambda message: message["role"] == "user", earlier))
    events = _EVENT.findall("\n".join(message["content"] for message in reversed(turn)))
    ids = [str(json.loads(event).get("event_id")) for event in events]
    return [_SAMPLES[event_id] for event_id in ids if event_id in _SAMPLES]
