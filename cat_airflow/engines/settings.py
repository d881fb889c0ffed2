"""How the settings of an ADO.NET connection string become the fields of an Airflow connection."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from cat_airflow.spec.spelling import did_you_mean, squash

Fields = dict[str, Any]

#: What most drivers call the parts of a connection.
USUAL_FIELDS = {
    **dict.fromkeys(("host", "server", "datasource", "address"), "host"),
    "port": "port",
    **dict.fromkeys(("database", "db", "initialcatalog"), "schema"),
    **dict.fromkeys(("username", "userid", "uid", "user"), "login"),
    **dict.fromkeys(("password", "pwd"), "password"),
}
#: These tune .NET's drivers, and have no meaning here.
TUNING = r"pooling|.*poolsize|.*timeout|keepalive|persistsecurityinfo|connectionlifetime"


class Settings:
    """Names are in lower case, without spaces. Mistakes raise ``ValueError``, and none repeats a value.

    A setting that is not listed is refused, so none that bears on security can be dropped by oversight.
    """

    #: A setting's name, and the field of the connection that takes its value.
    fields: ClassVar[Mapping[str, str]] = USUAL_FIELDS
    #: A setting's name, and the key of the connection's extra that takes its value.
    extras: ClassVar[Mapping[str, str]] = {}
    #: A pattern for the names of the settings that are passed over.
    ignored: ClassVar[str] = TUNING

    def connection_fields(self, given: Mapping[str, str | None]) -> Fields:
        """``given`` has the names as they were written. ``None`` is a value that is not known yet."""
        found: Fields = {"extra": {}}
        after_password = False
        for written, value in given.items():
            name = squash(written)
            if not self.knows(name):
                # After a password, an unknown name may be the rest of that password.
                which = "A setting after the password" if after_password else repr(written)
                advice = did_you_mean(name, [*self.fields, *self.extras])
                raise ValueError(
                    f"{which} in the connection string is not supported.{advice} Use an Airflow connection."
                )
            after_password |= self.fields.get(name) == "password"
            if value is not None:
                self.take(written, value, found)
        self.finish(found)
        if host_and_port := re.fullmatch(r"([^:,]+)[:,] ?(\d+)", found.get("host", "")):
            found["host"], found["port"] = host_and_port.groups()
        if port := str(found.pop("port", "")):
            if not port.isdecimal():
                raise ValueError("The port in the connection string is not a number.")
            found["port"] = int(port)
        return found

    def knows(self, name: str) -> bool:
        return name in self.fields or name in self.extras or bool(re.fullmatch(self.ignored, name))

    def take(self, written: str, value: str, found: Fields) -> None:
        name = squash(written)
        if name in self.fields:
            found[self.fields[name]] = value
        elif name in self.extras:
            found["extra"][self.extras[name]] = value

    def finish(self, found: Fields) -> None:
        """Put the values into the form that the hook takes."""


def is_on(setting: str, value: str) -> bool:
    if value.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"{setting} in the connection string must be true or false.")
    return value.lower() in ("true", "yes", "on", "1")
