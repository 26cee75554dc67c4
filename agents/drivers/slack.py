"""Talks to Slack's Web API."""

import html
from dataclasses import dataclass
from typing import Any

import httpx

from agents.drivers.configs import SlackBot
from agents.text import clip
from agents.tools import OutcomeUnknown, ToolError

# Slack cuts off what is longer.
MAX_MESSAGE_LENGTH = 40_000
TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class SlackApi:
    bot: SlackBot
    base_url: str

    def whoami(self) -> dict[str, Any]:
        """The bot's `user` and `team`. This also proves the token."""
        return self._call("auth.test", {}, unanswered=ToolError)

    def send_text(self, channel: str, text: str, *, thread: str) -> None:
        # Escaped, or <!channel> in the text would call everybody.
        text = html.escape(text.strip(), quote=False)
        if not 0 < len(text) <= MAX_MESSAGE_LENGTH:
            raise ToolError(
                f"Nothing was sent: a message has 1 to {MAX_MESSAGE_LENGTH} characters."
            )
        request = {"channel": channel, "text": text, "mrkdwn": False, "unfurl_links": False}
        in_thread = {"thread_ts": thread} if thread else {}
        self._call("chat.postMessage", request | in_thread, unanswered=OutcomeUnknown)

    def _call(
        self, method: str, request: dict[str, Any], *, unanswered: type[ToolError]
    ) -> dict[str, Any]:
        try:
            response = httpx.post(
                f"{self.base_url.rstrip('/')}/{method}",
                json=request,
                headers={"Authorization": f"Bearer {self.bot.token.get_secret_value()}"},
                timeout=TIMEOUT_SECONDS,
            )
            if response.status_code == 429:
                wait = response.headers.get("Retry-After", "a few")
                raise ToolError(f"Slack is limiting this bot. Try again in {clip(wait, 9)} s.")
            answer = dict(response.raise_for_status().json())
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise ToolError("Could not reach Slack.") from None
        except (httpx.HTTPError, TypeError, ValueError) as error:
            raise unanswered(f"Slack gave no usable answer ({type(error).__name__}).") from None
        if not answer.get("ok"):
            raise ToolError(
                f"Slack refused: {clip(self.bot.redact(str(answer.get('error'))), 200)}"
            )
        return answer
