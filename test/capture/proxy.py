"""A TCP proxy on loopback that can change a word, or fall silent with its connections open."""

import contextlib
import select
import socket
import threading


class Proxy:
    def __init__(self, port, own_port=0):
        self.target = ("127.0.0.1", port)
        self.listener = socket.create_server(("127.0.0.1", own_port))
        self.port = self.listener.getsockname()[1]
        self.refuses_new = False  # New connections are accepted, and then ignored too.
        self.trigger = None  # All that are open fall silent after these bytes have passed.
        self.swap = (b"", b"")  # The first is replaced by the second, which is as long.
        self._peers = {}
        self._held = []
        self._lock = threading.RLock()
        self._running = True
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def silence(self):
        with self._lock:
            self._held += self._peers
            self._peers.clear()

    def close(self):
        self._running = False
        self._thread.join()
        for each in [self.listener, *self._peers, *self._held]:
            each.close()

    def _run(self):
        while self._running:
            with self._lock:
                sockets = [self.listener, *self._peers]
            for ready in select.select(sockets, [], [], 0.05)[0]:
                with self._lock:
                    if ready is self.listener:
                        self._accept()
                    elif ready in self._peers:
                        self._forward(ready)

    def _accept(self):
        client = self.listener.accept()[0]
        if self.refuses_new:
            self._held.append(client)
            return
        server = socket.create_connection(self.target)
        self._peers |= {client: server, server: client}

    def _forward(self, origin):
        data = b""
        with contextlib.suppress(OSError):
            data = origin.recv(65536)
            self._peers[origin].sendall(data.replace(*self.swap))
        if not data:
            peer = self._peers.pop(origin)
            del self._peers[peer]
            origin.close()
            peer.close()
        elif self.trigger and self.trigger in data:
            self.trigger = None
            self.silence()
