import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "navi_project.settings")
django_application = get_asgi_application()

# These need Django's apps to be loaded.
from channels.routing import ProtocolTypeRouter  # noqa: E402

from navi_project.server.proxies import TrustedProxies  # noqa: E402
from sessions_app.live import consumers  # noqa: E402
from synapse_app.inbound import asgi  # noqa: E402


async def http(scope: Any, receive: Any, send: Any) -> None:
    is_webhook = scope["path"].startswith(asgi.PREFIX)
    await (asgi.application if is_webhook else django_application)(scope, receive, send)


application = TrustedProxies(ProtocolTypeRouter({"http": http, "websocket": consumers.application}))
