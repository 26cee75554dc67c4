"""The OIDC provider of the package oidc-provider-mock, on a loopback port."""

from contextlib import contextmanager
from operator import attrgetter
from unittest import mock

import httpx2
import oidc_provider_mock
from authlib.oauth2.rfc6749 import OAuth2Request
from oidc_provider_mock._app import OpenIDCode

# The package was written for an older Authlib. These hand on its values under today's names.
ON_REQUEST = {name: property(attrgetter(f"payload.{name}")) for name in ("data", "redirect_uri")}
ON_GRANT = {
    "get_client_claims": lambda grant, client: {"iss": grant.get_jwt_config(None)["iss"]},
    "resolve_client_private_key": lambda grant, client: grant.get_jwt_config(None)["key"],
}


@contextmanager
def oidc_provider(callback):
    """Yields a client of its HTTP API, and navi's settings for it.

    It takes only this one registered client, with its secret and its address to come back to.
    """
    with (
        mock.patch.multiple(OAuth2Request, create=True, **ON_REQUEST),
        mock.patch.multiple(OpenIDCode, **ON_GRANT),
        oidc_provider_mock.run_server_in_thread(require_client_registration=True) as server,
        httpx2.Client(base_url=(issuer := f"http://localhost:{server.server_port}")) as http,
    ):
        wanted = {"redirect_uris": [callback], "token_endpoint_auth_method": "client_secret_post"}
        registered = http.post("/oauth2/clients", json=wanted).json()
        variables = {
            "NAVI_OIDC_ISSUER": issuer,
            "NAVI_OIDC_CLIENT_ID": registered["client_id"],
            "NAVI_OIDC_CLIENT_SECRET": registered["client_secret"],
        }
        yield http, variables
