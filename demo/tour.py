"""``make ui``: the example DAGs in Airflow's web interface, with a mail catcher, and without Docker."""

import shutil
import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

from demo import nightly, samples
from demo.stack import ROOT, Stack, free_port


def main(port: int) -> None:
    home = ROOT / ".demo" / "ui"
    shutil.rmtree(home, ignore_errors=True)
    connections = samples.create(home)
    mail = Controller(Mailbox(home / "mail"), hostname="127.0.0.1", port=free_port())
    plain = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com"}
    connections["smtp_default"] = {"conn_type": "smtp", "host": "127.0.0.1", "port": mail.port, "extra": plain}
    connections["nightly"] = nightly.create(home)
    connections["cat_history"] = {"conn_type": "sqlite", "host": str(home / "history.db")}
    for folder in ("dags", "demo/dags"):
        shutil.copytree(ROOT / folder, home / "dags", dirs_exist_ok=True)
    stack = Stack(home, home / "dags", connections, port)
    stack.env["DEMO_TODAY"] = str(datetime.now(UTC).date())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Airflow…", flush=True)
    mail.start()
    try:
        with suppress(KeyboardInterrupt):
            stack.migrate()
            stack.serve()
            print(f"Open {stack.url} and click Data tests. The DAGs run by themselves, and catch up on a week.")
            print(f"Alerts arrive in {home / 'mail' / 'new'}. Ctrl-C stops everything.", flush=True)
            stack.processes["api-server"].wait()
    finally:
        stack.stop()
        mail.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]))
