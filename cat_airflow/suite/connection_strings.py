"""An ADO.NET connection string becomes the fields of an Airflow connection. No error repeats a value."""

import re
from typing import Any

from cat_airflow.spec.spelling import did_you_mean, squash
from cat_airflow.suite.placeholders import from_environment

_SETTING = re.compile(r"""\s*([^=;]+?)\s*=\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|[^;]*?)\s*(?:;[\s;]*|$)""")
_FIELDS = {
    **dict.fromkeys(("host", "server", "datasource", "address"), "host"),
    "port": "port",
    **dict.fromkeys(("database", "db", "initialcatalog"), "schema"),
    **dict.fromkeys(("username", "userid", "uid", "user"), "login"),
    **dict.fromkeys(("password", "pwd"), "password"),
}
_EXTRAS = {
    "postgres": {
        "sslmode": "sslmode",
        "rootcertificate": "sslrootcert",
        "timeout": "connect_timeout",
        "applicationname": "application_name",
        "searchpath": "options",
    },
    "mysql": {"sslmode": "ssl_mode"},
}
#: These tune .NET's drivers, and have no meaning here.
_IGNORED = re.compile(
    r"pooling|.*poolsize|.*timeout|keepalive|includeerrordetails?|persistsecurityinfo|trustservercertificate"
    r"|char(acter)?set|allowuservariables|allowpublickeyretrieval|(allow|convert)zerodatetime|treattinyasboolean"
)


def connection_fields(engine: str, text: str, *, check_only: bool = False) -> dict[str, Any]:
    """Variables are replaced value by value, so a password may hold any character. Raises ``ValueError``."""
    # A variable that stands alone holds whole settings.
    text = re.sub(r"(?:^|(?<=;))\s*%[^%;=]+%\s*(?=;|$)", lambda match: from_environment(match[0]), text).strip("; \n")
    fields: dict[str, Any] = {"extra": {}}
    at = 0
    while at < len(text):
        if not (setting := _SETTING.match(text, at)):
            raise ValueError(
                "The connection string is not a list of Name=value settings. Quote a value that holds a semicolon, "
                "and set any %VARIABLE% that stands for settings."
            )
        at, name, value = setting.end(), squash(setting[1]), setting[2]
        if len(value) > 1 and value[0] == value[-1] in "\"'":
            value = value[1:-1].replace(value[0] * 2, value[0])
        if name in _FIELDS:
            fields[_FIELDS[name]] = from_environment(value)
        elif name in _EXTRAS[engine]:
            fields["extra"][_EXTRAS[engine][name]] = _extra(engine, name, from_environment(value))
        elif not _IGNORED.fullmatch(name):
            advice = did_you_mean(name, [*_FIELDS, *_EXTRAS[engine]])
            # After a password, an unknown name may be the rest of that password.
            which = "A setting after the password" if "password" in fields else repr(setting[1])
            raise ValueError(f"{which} in the connection string is not supported.{advice} Use an Airflow connection.")
    if host_and_port := re.fullmatch(r"([^:,]+)[:,](\d+)", fields.get("host", "")):
        fields["host"], fields["port"] = host_and_port.groups()
    port = fields.pop("port", "")
    if port.isdecimal():
        fields["port"] = int(port)
    elif port and not (check_only and "%" in port):
        raise ValueError("The port in the connection string is not a number.")
    return fields


def _extra(engine: str, name: str, value: str) -> str:
    if name == "searchpath":
        return f"-c search_path={value.replace(' ', '')}"
    if name != "sslmode":
        return value
    mode = squash(value).replace("-", "")
    if engine == "postgres":
        return mode.replace("verify", "verify-")
    return {"none": "DISABLED", "verifyca": "VERIFY_CA", "verifyfull": "VERIFY_IDENTITY"}.get(mode, mode.upper())
