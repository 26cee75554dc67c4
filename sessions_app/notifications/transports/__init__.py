"""One file for each service that navi sends to. The NAVI_TRANSPORTS setting names them all."""

from sessions_app.notifications.transports.base import ChannelTransport, SendError, Transport

__all__ = ["ChannelTransport", "SendError", "Transport"]
