"""A second API server of a running Airflow, which wants a login and lies under a path prefix."""

import json
import os
from contextlib import contextmanager
from importlib.metadata import entry_points

import httpx

from demo.stack import Stack, free_port
from tests.support import ROOT, unavailable

ROLES = {"analyst": "viewer", "guest": "viewer", "newcomer": "viewer", "auditor": "viewer", "editor": "user"}
PASSWORDS = {name: f"the-password-of-{name}" for name in ROLES}


@contextmanager
def serving(airflow, home, **connections):
    """Gives its address."""
    if not entry_points(group="airflow.plugins", name="cat_airflow"):
        unavailable("The installed package is older than its plugin. Install it again.")
    port = free_port()
    (home / "passwords.json").write_text(json.dumps(PASSWORDS))
    settings = {
        "DATABASE__SQL_ALCHEMY_CONN": airflow.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"],
        "CORE__FERNET_KEY": airflow.env["AIRFLOW__CORE__FERNET_KEY"],
        "API__BASE_URL": f"http://127.0.0.1:{port}/team/airflow",
        "CORE__AUTH_MANAGER": "tests.support.auth_manager.PerDagAuthManager",
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "false",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in ROLES.items()),
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
    }
    stack = Stack(home, airflow.home / "dags", connections, port, **settings)
    stack.env["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    try:
        stack.serve_api()
        yield settings["API__BASE_URL"]
    finally:
        stack.stop()


@contextmanager
def signed_in(site, name):
    with httpx.Client(base_url=f"{site}/cat/", timeout=60, trust_env=False) as client:
        token = client.post(f"{site}/auth/token", json={"username": name, "password": PASSWORDS[name]})
        client.headers["Authorization"] = f"Bearer {token.json()['access_token']}"
        yield client
