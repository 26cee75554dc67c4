"""Talks to Slack's Web API."""

import html
import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import httpx2
from pydantic import SecretStr

from agents.drivers import chat_files
from agents.drivers.configs import SlackBot
from agents.network import tls
from agents.network.retry_after import seconds_to_wait
from agents.text import clip
from agents.tools import OutcomeUnknown, ToolError, Unreachable

# Slack cuts off what is longer.
MAX_MESSAGE_LENGTH = 40_000
TIMEOUT_SECONDS = 20
# Slack fetches a link to preview it, and so would carry off whatever words the URL holds.
NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}
# These are Slack's own failures, which can come after the work was done.
MAY_HAVE_ACTED = ("fatal_error", "internal_error", "service_unavailable", "request_timeout")

NO_ACCESS = "Slack did not hand it over. The app needs the scope files:read."
ELSEWHERE = "It is stored outside Slack."

_OWN_HOST = re.compile(r"https://([a-z0-9-]+\.)*slack(-gov)?\.com/")


class Refused(ToolError):
    """Slack did not act, and would refuse the same request again."""

    def __init__(self, code: str) -> None:
        super().__init__(f"Slack refused: {code}")
        self.code = code


@dataclass(frozen=True)
class SlackApi:
    bot: SlackBot
    base_url: str
    timeout: float = TIMEOUT_SECONDS

    def whoami(self) -> dict[str, Any]:
        """The bot's `user` and `team`. This also proves the token."""
        return self.call("auth.test", {})

    def socket_url(self, app_token: SecretStr) -> str:
        """An address for one Socket Mode connection."""
        return str(self.call("apps.connections.open", {}, token=app_token)["url"])

    def send_text(self, channel: str, text: str, *, thread: str) -> None:
        # Escaped, or <!channel> in the text would call everybody.
        text = html.escape(text.strip(), quote=False)
        if not 0 < len(text) <= MAX_MESSAGE_LENGTH:
            raise ToolError(
                f"Nothing was sent: a message has 1 to {MAX_MESSAGE_LENGTH} characters."
            )
        request = {"channel": channel, "text": text, "mrkdwn": False} | NO_PREVIEWS
        in_thread = {"thread_ts": thread} if thread else {}
        self.call("chat.postMessage", request | in_thread, unanswered=OutcomeUnknown)

    def download(self, address: str, *, size: int) -> bytes:
        """`address` is a file's URL, or the id of one from another organisation's channel."""
        url = address if "://" in address else self._url_of(address)
        api = httpx2.URL(self.base_url)
        if not (_OWN_HOST.match(url) or url.startswith(f"{api.scheme}://{api.netloc.decode()}/")):
            raise ToolError(ELSEWHERE)  # The token goes to Slack alone.
        found = self._get(url)
        # Without the scope, Slack redirects to its sign-in page, or sends that page itself.
        if found.status in (302, 401, 403) or (
            found.media_type == "text/html" and len(found.content) != size
        ):
            raise ToolError(NO_ACCESS)
        if found.status != 200:
            raise ToolError(f"Slack answered with HTTP {found.status}.")
        return found.content

    def _url_of(self, file_id: str) -> str:
        found = self._get(f"{self.base_url.rstrip('/')}/files.info?{urlencode({'file': file_id})}")
        try:
            return str(json.loads(found.content)["file"]["url_private"])
        except (ValueError, LookupError, TypeError):
            raise ToolError(NO_ACCESS) from None

    def _get(self, url: str) -> chat_files.Download:
        return chat_files.get(url, {"Authorization": f"Bearer {self.bot.token.get_secret_value()}"})

    def call(
        self,
        method: str,
        request: dict[str, Any],
        *,
        unanswered: type[ToolError] = ToolError,
        token: SecretStr | None = None,
    ) -> dict[str, Any]:
        try:
            response = httpx2.post(
                f"{self.base_url.rstrip('/')}/{method}",
                json=request,
                headers={"Authorization": f"Bearer {(token or self.bot.token).get_secret_value()}"},
                timeout=self.timeout,
                verify=tls.context(),
            )
            if response.status_code == 429:
                wait = response.headers.get("Retry-After", "a few")
                message = f"Slack is limiting this bot. Try again in {clip(wait, 9)} s."
                raise Unreachable(message, retry_after=seconds_to_wait(wait))
            answer = dict(response.raise_for_status().json())
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise Unreachable("Could not reach Slack.") from None
        except (httpx2.HTTPError, TypeError, ValueError) as error:
            raise unanswered(f"Slack gave no usable answer ({type(error).__name__}).") from None
        if answer.get("error") in MAY_HAVE_ACTED:
            raise unanswered(f"Slack failed with {answer['error']}.")
        if not answer.get("ok"):
            raise Refused(clip(self.bot.redact(str(answer.get("error"))), 200))
        return answer
