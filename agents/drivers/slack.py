"""Talks to Slack's Web API."""

import html
from dataclasses import dataclass
from typing import Any

import httpx2

from agents.drivers.configs import SlackBot
from agents.network import tls
from agents.text import clip
from agents.tools import OutcomeUnknown, ToolError, Unreachable

# Slack cuts off what is longer.
MAX_MESSAGE_LENGTH = 40_000
TIMEOUT_SECONDS = 20
# Slack fetches a link to preview it, and so would carry off whatever words the URL holds.
NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}
# These are Slack's own failures, which can come after the work was done.
MAY_HAVE_ACTED = ("fatal_error", "internal_error", "service_unavailable", "request_timeout")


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
        request = {"channel": channel, "text": text, "mrkdwn": False} | NO_PREVIEWS
        in_thread = {"thread_ts": thread} if thread else {}
        self._call("chat.postMessage", request | in_thread, unanswered=OutcomeUnknown)

    def _call(
        self, method: str, request: dict[str, Any], *, unanswered: type[ToolError]
    ) -> dict[str, Any]:
        try:
            response = httpx2.post(
                f"{self.base_url.rstrip('/')}/{method}",
                json=request,
                headers={"Authorization": f"Bearer {self.bot.token.get_secret_value()}"},
                timeout=TIMEOUT_SECONDS,
                verify=tls.context(),
            )
            if response.status_code == 429:
                wait = response.headers.get("Retry-After", "a few")
                raise Unreachable(f"Slack is limiting this bot. Try again in {clip(wait, 9)} s.")
            answer = dict(response.raise_for_status().json())
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise Unreachable("Could not reach Slack.") from None
        except (httpx2.HTTPError, TypeError, ValueError) as error:
            raise unanswered(f"Slack gave no usable answer ({type(error).__name__}).") from None
        if answer.get("error") in MAY_HAVE_ACTED:
            raise unanswered(f"Slack failed with {answer['error']}.")
        if not answer.get("ok"):
            raise ToolError(
                f"Slack refused: {clip(self.bot.redact(str(answer.get('error'))), 200)}"
            )
        return answer
