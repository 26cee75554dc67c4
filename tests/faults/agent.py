"""What the model does with each event, and the moments of that at which a fault can be aimed."""

import json
import re
import time
from collections import defaultdict
from enum import StrEnum

from agents import scripted


class Moment(StrEnum):
    ACKED = "acked"
    DISPATCH = "dispatch"
    """The dispatcher has been asked."""
    REPLY = "reply"
    """The agent has been asked, and is about to call `reply`."""
    SENDING = "sending"
    """The Bot API has taken the reply, and has not said so yet."""
    REPEAT = "repeat"
    """The agent has read that its reply was interrupted, and is about to try it again."""
    NOTIFY = "notify"
    FINISH = "finish"


def text_of(event):
    return f"Привет, this is event #{event}#"


def events_in(text):
    return [int(number) for number in re.findall(r"#(\d+)#", text)]


class Agent:
    """Calls `reply`, then `notify`, then ends. It stubbornly repeats an interrupted call.

    It learns an event's number only from the event's content, and quotes it in all that it writes.
    """

    def __init__(self):
        self.keys = {}
        """The conversation key that the dispatcher gives an event."""
        self.history = defaultdict(list)
        """By event, the time of each moment that it reached."""
        self.meddle = lambda moment, events: None
        """Called at each moment. What it returns replaces the model's answer."""

    def reach(self, moment, events):
        for event in events:
            self.history[event].append((time.monotonic(), moment))
        return self.meddle(moment, events)

    def times(self, event, moment):
        return [at for at, reached in self.history[event] if reached == moment]

    def __call__(self, prompt):
        if prompt.is_dispatch:
            [event] = events_in(prompt.last)
            route = scripted.route(session_key=self.keys.get(event))
            return self.reach(Moment.DISPATCH, [event]) or route

        turn = _latest_turn(prompt.messages)
        events = [n for m in turn if m["role"] == "user" for n in events_in(m["content"])]
        called = [call["function"]["name"] for m in turn for call in m.get("tool_calls") or ()]
        quote = json.dumps([f"#{event}#" for event in events])
        if not called:
            moment, answer = Moment.REPLY, scripted.call("reply", text=quote)
        elif prompt.last.startswith("Interrupted"):
            moment, answer = Moment.REPEAT, scripted.call("reply", text=quote)
        elif "notify" not in called:
            moment, answer = Moment.NOTIFY, scripted.call("notify", message=f"Note: {quote}")
        else:
            moment, answer = Moment.FINISH, f"Done: {quote}"
        return self.reach(moment, events) or answer


def _latest_turn(messages):
    ends = [i for i, m in enumerate(messages) if (m.get("content") or "").startswith("Done: ")]
    return messages[max(ends, default=0) + 1 :]
