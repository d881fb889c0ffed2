import socket
import struct
import threading
from contextlib import contextmanager, suppress


@contextmanager
def cutting_proxy(port, after_bytes, *, reset, edit=bytes):
    """A local port that leads to ``port``, and cuts a connection once the server has sent so many bytes.

    ``edit`` may change what passes.
    """

    def pump(source, sink, budget):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each small message waits for 40 ms.
            while budget > 0 and (data := source.recv(min(budget, 65536))):
                sink.sendall(edit(data))
                budget -= len(data)
        for end in (sink, source):
            with suppress(OSError):
                if reset:
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RD if reset else socket.SHUT_RDWR)
            end.close()

    def accept():
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for arguments in ((client, server, 1 << 60), (server, client, after_bytes)):
                    threading.Thread(target=pump, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
