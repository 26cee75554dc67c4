"""Sends navi's own events to the hub's ingest."""

from dataclasses import dataclass, field
from typing import Any

import httpx2

from agents.network import tls
from agents.network.retry_after import seconds_to_wait

TIMEOUT = httpx2.Timeout(3, connect=2)

_TRANSIENT_CLIENT_ERRORS = {408, 425, 429}


class HubError(Exception):
    def __init__(
        self, message: str, *, permanent: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after


@dataclass(frozen=True)
class SynapseClient:
    url: str
    api_key: str = field(repr=False)
    source: str = "navi"
    ingest_path: str = "/api/v1/events"

    def emit(
        self,
        *,
        subject: str,
        action: str,
        payload: dict[str, Any],
        priority: str = "normal",
        dedup_key: str | None = None,
    ) -> None:
        """Make one attempt, and raise HubError unless the hub answers 2xx."""
        event = {
            "source": self.source,
            "subject": subject,
            "action": action,
            "payload": payload,
            "priority": priority,
            "dedup_key": dedup_key,
        }
        response = self._post(event)
        if response.is_success:
            return
        status = response.status_code
        raise HubError(
            f"The hub answered {status} {httpx2.codes.get_reason_phrase(status)}".strip() + ".",
            permanent=status < 500 and status not in _TRANSIENT_CLIENT_ERRORS,
            retry_after=seconds_to_wait(response.headers.get("Retry-After", "")),
        )

    def _post(self, event: dict[str, Any]) -> httpx2.Response:
        # Neither httpx2's messages nor the hub's are passed on: both can quote the key.
        try:
            # Streamed and left unread, so that a slow or endless body costs nothing.
            with httpx2.stream(
                "POST",
                f"{self.url.strip().rstrip('/')}/{self.ingest_path.strip().lstrip('/')}",
                json=event,
                headers={"Authorization": f"Bearer {self.api_key.strip()}"},
                timeout=TIMEOUT,
                verify=tls.context(),
            ) as response:
                return response
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise HubError("The hub's URL is not an http(s) address.", permanent=True) from None
        except (httpx2.LocalProtocolError, ValueError):
            message = "The hub's key or the event holds a value that cannot be sent."
            raise HubError(message, permanent=True) from None
        except httpx2.TimeoutException:
            raise HubError("The hub did not answer in time.") from None
        except httpx2.ConnectError as error:
            # Nothing was sent yet, so this one cannot quote the key.
            raise HubError(f"Could not connect to the hub: {error}.") from None
        except httpx2.HTTPError as error:
            raise HubError(f"The connection to the hub failed ({type(error).__name__}).") from None
