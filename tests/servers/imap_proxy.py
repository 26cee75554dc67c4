"""Stands before a real IMAP server, and refuses some commands as stricter servers do."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


@contextmanager
def imap_proxy(port, refusal):
    """Yields its port. `refusal` gets a connection's commands so far, and may refuse the last."""

    class Handler(StreamRequestHandler):
        def handle(self):
            commands = []
            with socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=self.relay, args=[server], daemon=True).start()
                for line in self.rfile:
                    tag, _, command = line.decode().partition(" ")
                    commands.append(command)
                    if words := refusal(commands):
                        self.wfile.write(f"{tag} NO {words}\r\n".encode())
                    else:
                        server.sendall(line)

        def relay(self, server):
            with suppress(OSError):
                while data := server.recv(65536):
                    self.request.sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()
