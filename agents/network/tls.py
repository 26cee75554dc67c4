import functools
import ssl

import httpx2


@functools.cache
def context() -> ssl.SSLContext:
    """Made once, since loading the certificates costs far more than a request."""
    return httpx2.create_ssl_context()
