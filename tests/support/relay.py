"""A TCP relay on loopback that can go silent, as a frozen server or a lost route does."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    """It goes silent for good once a client sends `trigger`, and keeps every connection open."""

    def __init__(self, port, trigger=None):
        self.trigger, self.is_silent, self._target = trigger, False, port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers, self._ended = {}, threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()
        for one in (self._listener, *self._peers):
            one.close()

    def _serve(self):
        while not (self._ended.is_set() or self.is_silent):
            for one in select.select([self._listener, *self._peers], [], [], 0.05)[0]:
                if one is self._listener:
                    client, server = one.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                    self._peers |= {client: server, server: client}
                elif one in self._peers:
                    self._pass_on(one)

    def _pass_on(self, one):
        with suppress(OSError):
            if data := one.recv(1 << 16):
                self.is_silent |= bool(self.trigger and self.trigger in data)
                if not self.is_silent:
                    self._peers[one].sendall(data)
                return
        other = self._peers.pop(one)
        self._peers.pop(other).close()
        other.close()
