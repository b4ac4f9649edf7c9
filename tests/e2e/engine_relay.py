"""A way to the engine that a test can break."""

import re
import socket
import threading


class Relay:
    """A socket that leads to the engine until it is cut."""

    def __init__(self, path, target, passes_ends=True):
        self.passes_ends = passes_ends
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.sockets = [self.listener]
        threading.Thread(target=self._accept, args=[str(target)], daemon=True).start()

    def _accept(self, target):
        while True:
            try:
                near = self.listener.accept()[0]
            except OSError:
                return
            far = socket.socket(socket.AF_UNIX)
            far.connect(target)
            self.sockets += [near, far]
            for pair in ((near, far), (far, near)):
                threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        try:
            while block := source.recv(65536):
                self._pass_on(block, sink)
            if self.passes_ends:
                sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # Cut.

    def _pass_on(self, block, sink):
        sink.sendall(block)

    def cut(self):
        for each in self.sockets:
            try:
                each.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass  # Its peer went first.
            each.close()


class SlowStarts(Relay):
    """Holds back a container's start: `held` is set then, and setting `go` passes it on."""

    def __init__(self, path, target):
        self.held, self.go = threading.Event(), threading.Event()
        super().__init__(path, target)

    def _pass_on(self, block, sink):
        if re.match(rb"POST \S+/start ", block):
            self.held.set()
            self.go.wait()
        sink.sendall(block)
