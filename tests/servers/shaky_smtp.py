"""An SMTP server on loopback that takes a whole mail, and then gives the answer it is told to."""

import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, TCPServer


class _Handler(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for command in self.rfile:
            if command.strip().upper() != b"DATA":
                self.wfile.write(b"250 ok\r\n")
                continue
            self.wfile.write(b"354 go on\r\n")
            self.server.mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            if not (verdict := self.server.verdicts.pop(0)):
                return
            self.wfile.write(f"{verdict}\r\n".encode())


@contextmanager
def shaky_smtp(*verdicts):
    """Each mail gets the next verdict. For an empty one, the server hangs up."""
    with TCPServer(("127.0.0.1", 0), _Handler) as server:
        server.verdicts, server.mails, server.port = [*verdicts], [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
