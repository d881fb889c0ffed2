"""Ten differences between PostgreSQL and MariaDB, on loopback and over a slow link: the time, and the bytes moved."""

import argparse
import os
import socket
import tempfile
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from statistics import median

from benchmarks import tables
from benchmarks.contenders import PORTS, Table
from benchmarks.run import Case, measure

_BYTES_A_SECOND, _DELAY = 100e6 / 8, 0.020


class Link:
    """Both servers lie behind it. All that goes one way shares its 100 Mbit/s, and a round trip takes 20 ms."""

    def __init__(self) -> None:
        self.moved = 0
        self._free_at = [0.0, 0.0]
        self._lock = threading.Lock()

    def port_to(self, port: int) -> int:
        listener = socket.create_server(("127.0.0.1", 0))

        def accept() -> None:
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for way, (source, sink) in enumerate((ends, ends[::-1])):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    under_way: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
                    threading.Thread(target=self._take, args=(way, source, under_way), daemon=True).start()
                    threading.Thread(target=self._deliver, args=(under_way, sink), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return int(listener.getsockname()[1])

    def _take(self, way: int, source: socket.socket, under_way: SimpleQueue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                with self._lock:
                    self.moved += len(data)
                    sent = self._free_at[way] = max(self._free_at[way], time.monotonic()) + len(data) / _BYTES_A_SECOND
                under_way.put((sent + _DELAY / 2, data))
                time.sleep(max(0.0, sent - time.monotonic() - _DELAY))
        under_way.put((0.0, b""))

    def _deliver(self, under_way: SimpleQueue[tuple[float, bytes]], sink: socket.socket) -> None:
        with suppress(OSError):
            for due, data in iter(under_way.get, (0.0, b"")):
                time.sleep(max(0.0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", action="store_true", help="use the tables that benchmarks.run --keep has left")
    arguments = parser.parse_args()
    link = Link()
    places = {"loopback": PORTS, "100 Mbit/s, 20 ms": {engine: link.port_to(port) for engine, port in PORTS.items()}}
    options = {"key": "id", "log_number_of_errors": True}
    ways = {
        "pushdown": ("ours", options | {"pushdown": True}),
        "streaming": ("ours", options),
        "reladiff": ("reladiff", options),
    }
    seconds: dict[tuple[str, str], list[float]] = {(way, place): [] for way in ways for place in places}
    moved = {}
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AIRFLOW_HOME=home, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        try:
            if not arguments.keep:
                tables.build(1_000_000, 0)
            for round_ in range(arguments.runs):
                for (way, place), times in seconds.items():
                    if way == "streaming" and round_:  # The link alone decides its time.
                        continue
                    first = Table("postgres", tables.SOURCE, "six", port=places[place]["postgres"])
                    second = Table("mysql", tables.TARGET, "six", port=places[place]["mysql"])
                    contender, own = ways[way]
                    before = link.moved
                    figures = measure(Case(f"{way}, {place}", second, own, 10, first=first), contender)
                    assert not isinstance(figures, str), figures
                    times.append(figures["seconds"])
                    moved[way] = link.moved - before
        finally:
            if not arguments.keep:
                tables.drop()
    print(f"| | Moved | {' | '.join(places)} |\n|---|---|---|---|")
    for way in ways:
        times = " | ".join(f"{median(seconds[way, each]):.1f} s" for each in places)
        print(f"| {way} | {moved[way] / 1e6:.2f} MB | {times} |")


if __name__ == "__main__":
    main()
