"""A loopback TCP proxy whose connections can be cut or silenced."""

import contextlib
import socket
import threading


def shut(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Way:
    """One connection."""

    def __init__(self, client):
        self.ends = [client]
        self.open = True
        # The client's first bytes, and the count of all in both directions.
        self.start = b""
        self.carried = 0

    def cut(self):
        self.open = False
        for end in self.ends:
            shut(end)


class Proxy:
    def __init__(self, target, connect=socket.create_connection):
        self._target, self._connect = target, connect
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.ways = []
        # Bytes towards the daemon that may still pass; None for all.
        self.allowance = None
        self.silent = False
        # Only the daemon's answers are dropped.
        self.deaf = False
        # By a connection's beginning: another target, or the answer instead (None for silence).
        self.detours = {}
        self.refusals = {}
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Ends every connection. New ones are accepted."""
        for way in list(self.ways):
            if way.open:
                way.cut()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shut(self._listener)
        self.cut()

    def _accept(self):
        with self._listener, contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.ways.append(way := Way(client))
                threading.Thread(target=self._serve, args=(way, client), daemon=True).start()

    def _serve(self, way, client):
        with client, contextlib.suppress(OSError):
            way.start = client.recv(64, socket.MSG_PEEK)
            for start, answer in self.refusals.items():
                if way.start.startswith(start):
                    client.recv(64)
                    return client.recv(1) if answer is None else client.sendall(answer)
            detours = [to for start, to in self.detours.items() if way.start.startswith(start)]
            host, port = [*detours, self._target][0].rsplit(":", 1)
            with self._connect((host, int(port))) as daemon:
                way.ends.append(daemon)
                for end in way.ends:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                back = threading.Thread(target=self._pump, args=(way, False), daemon=True)
                back.start()
                self._pump(way, True)
                back.join()

    def _pump(self, way, outbound):
        source, sink = way.ends if outbound else reversed(way.ends)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                if outbound and self.allowance is not None:
                    data = data[: self.allowance]
                    self.allowance -= len(data)
                if not self.silent and (outbound or not self.deaf):
                    way.carried += len(data)
                    sink.sendall(data)
        way.cut()
