"""Talks to Telegram's Bot API."""

import logging
import re
import time
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from agents.drivers import chat_files
from agents.drivers.configs import BOT_TOKEN, TelegramBot
from agents.network import tls
from agents.text import clip, storable, unix_newlines
from agents.tools import OutcomeUnknown, ToolError, Unreachable

MAX_MESSAGE_UNITS = 4096
MAX_PARTS = 20
MOST_GROUPS_CHECKED = 20
MAX_WAIT_SECONDS = 60
# Telegram fetches a link to preview it, and so would carry off whatever words the URL holds.
_NO_PREVIEWS = {"link_preview_options": {"is_disabled": True}}
_PREVIEWING = ("sendMessage", "editMessageText")

_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.InvalidURL,
)


def _hide_token(record: logging.LogRecord) -> bool:
    """httpx2 logs each request's URL, and the token is a part of it."""
    record.msg = re.sub(f"/bot{BOT_TOKEN.pattern}", "/bot[hidden]", record.getMessage())
    record.args = ()
    return True


logging.getLogger("httpx2").addFilter(_hide_token)


class Refused(ToolError):
    """Telegram said no, and did nothing."""

    def __init__(self, message: str, *, status: int, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class _Advice(BaseModel):
    retry_after: int = 1
    migrate_to_chat_id: int | None = None


class _Answer(BaseModel):
    ok: bool
    result: Any = None
    error_code: int = 0
    description: str = ""
    parameters: _Advice = _Advice()


class Webhook(BaseModel):
    url: str = ""
    pending_update_count: int = 0
    last_error_message: str = ""


@dataclass(frozen=True)
class BotApi:
    bot: TelegramBot
    base_url: str
    timeout: float = 20

    def get_me(self) -> dict[str, Any]:
        """The bot's account, with its `id` and `username`. This also proves the token."""
        return self._call("getMe", {}, _deadline())

    def privacy_warning(self) -> str:
        """What to tell the owner if privacy mode keeps allowed groups' messages from the bot."""
        groups = sorted(chat for chat in self.bot.chats if chat < 0)[:MOST_GROUPS_CHECKED]
        if not groups or self.get_me().get("can_read_all_group_messages"):
            return ""
        if not (unheard := [str(group) for group in groups if not self._is_admin_of(group)]):
            return ""
        return (
            f"The bot is in privacy mode, so in the group {', '.join(unheard)} it hears only "
            "commands and replies to it. To have it hear everything, make it an admin there. Or "
            "send /setprivacy to @BotFather, choose Disable, and add the bot to the group anew."
        )

    def _is_admin_of(self, group: int) -> bool:
        try:
            member = self.call_once(
                "getChatMember", {"chat_id": group, "user_id": int(self.bot.id)}
            )
        except Refused:
            return False  # It has not been added yet.
        return bool(member.get("status") == "administrator")

    def set_webhook(self, url: str, *, secret_token: str) -> None:
        # Left out, allowed_updates would stay as the bot's previous program set it.
        request = {"url": url, "secret_token": secret_token, "allowed_updates": []}
        self._call("setWebhook", request, _deadline())

    def get_webhook(self) -> Webhook:
        return Webhook.model_validate(self._call("getWebhookInfo", {}, _deadline()))

    def delete_webhook(self) -> None:
        self._call("deleteWebhook", {}, _deadline())

    def get_updates(self, *, offset: int | None, wait: int) -> list[dict[str, Any]]:
        """A long poll. An `offset` tells Telegram to forget the updates before it."""
        request = {"timeout": wait, "allowed_updates": []} | ({"offset": offset} if offset else {})
        return replace(self, timeout=self.timeout + wait).call_once("getUpdates", request)

    def download(self, file_id: str) -> bytes:
        """Raises Unreachable or Refused."""
        try:
            path = self.call_once("getFile", {"file_id": file_id}).get("file_path", "")
        except Refused as error:
            if "file is too big" in str(error):
                raise Refused("Telegram gives bots no file of over 20 MB.", status=400) from None
            raise
        except ToolError as error:
            raise Unreachable(str(error)) from None
        token = self.bot.token.get_secret_value()
        found = chat_files.get(f"{self.base_url.rstrip('/')}/file/bot{token}/{quote(path)}")
        if found.status != 200:
            raise Refused(f"Telegram answered with HTTP {found.status}.", status=found.status)
        return found.content

    def call_once(self, method: str, request: dict[str, Any]) -> Any:
        """For a caller that does its own waiting when Telegram limits the bot."""
        return self._call(method, request, deadline=0)

    def send_text(self, chat_id: int, text: str, *, address: dict[str, Any] | None = None) -> int:
        """Send plain text to an allowed chat, and return the number of messages that it took.

        `address` holds further parameters that lead to the chat, such as its topic.
        """
        if chat_id not in self.bot.chats:
            raise ToolError(f"Chat {chat_id} is not among this bot's allowed chats.")
        parts, deadline = split(text), _deadline()
        for sent, part in enumerate(parts):
            try:
                request = {"chat_id": chat_id, "text": part, **(address or {})}
                self._call("sendMessage", request, deadline)
            except ToolError as error:
                if not sent and isinstance(error, Refused) and error.retry_after:
                    raise Unreachable(str(error), retry_after=error.retry_after) from None
                if not sent:
                    raise
                raise (OutcomeUnknown if isinstance(error, OutcomeUnknown) else ToolError)(
                    f"{sent} of {len(parts)} parts went out; do not send those again. "
                    f"Sending stopped at the part that starts “{clip(part, 60)}”. {error}"
                ) from None
        return len(parts)

    def _call(self, method: str, request: dict[str, Any], deadline: float) -> Any:
        # Only a 429 is retried: Telegram has no idempotency key, and only that says "not done".
        while (answer := self._post(method, request)).error_code == 429:
            wait = max(answer.parameters.retry_after, 1)
            if time.monotonic() + wait > deadline:
                message = f"Telegram is limiting this bot. Try again in {wait} s."
                raise Refused(message, status=429, retry_after=wait)
            time.sleep(wait)
        if answer.ok:
            return answer.result
        message = f"Telegram refused: {clip(self.bot.redact(answer.description), 300)}"
        if answer.error_code == 401:
            message = "Telegram does not accept the bot's token."
        elif new_id := answer.parameters.migrate_to_chat_id:
            message = f"The group has a new id, {new_id}. Add it to the allowed chats."
        raise Refused(message, status=answer.error_code)

    def _post(self, method: str, request: dict[str, Any]) -> _Answer:
        url = f"{self.base_url.rstrip('/')}/bot{self.bot.token.get_secret_value()}/{method}"
        unanswered = OutcomeUnknown if method == "sendMessage" else ToolError
        if method in _PREVIEWING:
            request = request | _NO_PREVIEWS
        try:
            response = httpx2.post(url, json=request, timeout=self.timeout, verify=tls.context())
        except _NEVER_SENT as error:
            raise Unreachable(f"Could not reach Telegram: {self.bot.redact(str(error))}") from None
        except httpx2.HTTPError as error:
            raise unanswered(f"Telegram gave no answer ({type(error).__name__}).") from None
        if response.is_server_error:
            raise unanswered(f"Telegram failed with HTTP {response.status_code}.")
        try:
            return _Answer.model_validate_json(response.content)
        except ValidationError:
            failure = unanswered if response.is_success else ToolError
            raise failure(f"The answer (HTTP {response.status_code}) is not a Bot API's.") from None


def split(text: str) -> list[str]:
    """The text as messages that Telegram takes, cut between paragraphs, lines or words."""
    rest = storable(unix_newlines(text)).strip()
    if not rest:
        raise ToolError("The message is empty.")
    parts: list[str] = []
    while rest:
        if len(parts) == MAX_PARTS:
            raise ToolError(f"Nothing was sent: the text needs more than {MAX_PARTS} messages.")
        end = _first_cut(rest)
        if part := rest[:end].rstrip():
            parts.append(part)
        rest = rest[end:]
    return parts


def units(text: str) -> int:
    """A text's length as Telegram counts it."""
    return len(text.encode("utf-16-le")) // 2


def _first_cut(text: str) -> int:
    # Telegram counts UTF-16 units. Decoding drops a character that the limit cuts in half.
    start = text[:MAX_MESSAGE_UNITS].encode("utf-16-le")[: 2 * MAX_MESSAGE_UNITS]
    fits = len(start.decode("utf-16-le", errors="ignore"))
    if fits < len(text):
        for boundary in ("\n\n", "\n", ". ", "。", " "):
            if (found := text.rfind(boundary, fits // 2, fits)) != -1:
                return found + len(boundary)
    return fits


def _deadline() -> float:
    return time.monotonic() + MAX_WAIT_SECONDS
