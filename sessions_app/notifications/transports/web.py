"""HTTP requests to an address that a user chose: guarded, and within a total deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import httpx2

from agents.drivers import pinned
from agents.network.addresses import PrivateAddress, UnknownHost
from agents.network.retry_after import seconds_to_wait
from sessions_app.notifications.transports.base import SendError

DEADLINE_SECONDS = 10
# After a 429 that names no time. ntfy names none, and allows one more request each 5 s.
LIMITED_SECONDS = 30

T = TypeVar("T")


def request(
    method: str,
    url: str,
    *,
    service: str,
    allow_private: bool,
    read: Callable[[httpx2.Response], Awaitable[T]] | None = None,
    deadline: float = DEADLINE_SECONDS,
    **options: Any,
) -> T | None:
    """Raises SendError unless the answer is a 2xx. Its body is left unread, unless by `read`."""

    async def exchange(client: httpx2.AsyncClient) -> T | None:
        async with (
            asyncio.timeout(deadline),
            client,
            client.stream(method, url, **options) as answer,
        ):
            if not answer.is_success:
                raise StatusError(service, answer)
            return await read(answer) if read else None

    # No error's own message is kept: it would quote the URL, which is a secret.
    try:
        transport = pinned.transport(url, allow_private=allow_private)
        return asyncio.run(exchange(httpx2.AsyncClient(transport=transport, timeout=None)))
    except TimeoutError:
        raise SendError(f"{service} did not answer in time.") from None
    except (UnknownHost, httpx2.HTTPError):
        raise SendError(f"{service} could not be reached.") from None
    except PrivateAddress as error:
        raise SendError(str(error), permanent=True) from None
    except httpx2.InvalidURL:
        raise SendError("The address is not a valid URL.", permanent=True) from None


class StatusError(SendError):
    def __init__(self, service: str, answer: httpx2.Response) -> None:
        self.status = answer.status_code
        wait = seconds_to_wait(answer.headers.get("Retry-After", ""))
        super().__init__(
            f"{service} answered {self.status}.",
            permanent=self.status < 500 and self.status not in (408, 425, 429),
            retry_after=LIMITED_SECONDS if wait is None and self.status == 429 else wait,
        )
