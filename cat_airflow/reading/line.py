"""A driver that waits for a silent server cannot be cancelled. It can only have its socket shut down."""

import os
import socket
import threading
from contextlib import suppress


class Line:
    """A line is a second descriptor of a connection's socket, whose number no other socket can come to have."""

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._lock = threading.Lock()

    def pick_up(self, descriptor: int | None) -> None:
        self.put_down()
        if descriptor is not None:
            self._descriptor = os.dup(descriptor)

    def put_down(self) -> None:
        """Let go of the socket, and leave it working."""
        with self._lock:
            if self._descriptor is not None:
                os.close(self._descriptor)
            self._descriptor = None

    def cut(self) -> None:
        """Make the driver's wait end in an error. This is safe from any thread."""
        with self._lock, suppress(OSError):
            if self._descriptor is not None:
                with socket.socket(fileno=os.dup(self._descriptor)) as end:
                    end.shutdown(socket.SHUT_RDWR)
