"""slack-sdk's Socket Mode client, handing what arrives to the thread that holds the lease."""

from queue import SimpleQueue

from slack_sdk import WebClient
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from agents.network import tls
from sessions_app.slack.config import SlackChannel

PING_SECONDS = 3


class Client(SocketModeClient):
    """It reconnects by itself when Slack asks it to, or when four pings go unanswered."""

    def __init__(self, config: SlackChannel) -> None:
        super().__init__(
            config.app_token.get_secret_value(),
            web_client=WebClient(ssl=tls.context()),
            ping_interval=PING_SECONDS,
            concurrency=1,
        )
        self._config = config
        self.arrived: SimpleQueue[SocketModeRequest] = SimpleQueue()
        self.socket_mode_request_listeners.append(lambda _, request: self.arrived.put(request))

    def issue_new_wss_url(self) -> str:
        """The library's own would sleep through a rate limit, and so could not be stopped."""
        return self._config.api.socket_url(self._config.app_token)
