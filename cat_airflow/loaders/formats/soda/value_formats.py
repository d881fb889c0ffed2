"""A regular expression for each format that SodaCL can name. Each finds the same texts as Soda's, however odd."""

_HEX, _OCTET = "[0-9a-fA-F]", "(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_DAY, _MONTH, _YEAR = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", "([12][0-9])?[0-9]{2}"
_SIXTY, _HOURS = "[0-5]?[0-9]", {"24h": "([01]?[0-9]|2[0-3])", "12h": "(0?[0-9]|1[0-2])"}
_LETTERS = "a-zA-Z\xc0-\u0233"


def _numbers() -> dict[str, str]:
    """Return the formats of numbers. A negative one may also be zero."""
    shapes = {"integer": ("[0-9]+", "0+", "")}
    for name, unit in (("decimal", ""), ("percentage", " *%")):
        for suffix, mark in (("", "[.,]"), (" point", "[.]"), (" comma", ",")):
            shapes[name + suffix] = (f"([0-9]*{mark})?[0-9]+", f"(0*{mark})?0+", unit)
    formats = {}
    for name, (digits, zero, unit) in shapes.items():
        formats[name] = f"[-+]? *{digits}{unit}"
        formats[f"positive {name}"] = f"[+]? *{digits}{unit}"
        formats[f"negative {name}"] = f"(- *{digits}|{zero}){unit}"
    amounts = {
        "money": shapes["decimal"][0],
        "money point": "[0-9]{1,3}(,[0-9]{3})*(.[0-9]+)?",
        "money comma": "[0-9]{1,3}([.][0-9]{3})*(,[0-9]+)?",
    }
    return formats | {name: f"[-+]? *{amount} *([A-Z]{{3}}|[a-z]{{3}})" for name, amount in amounts.items()}


def _moments() -> dict[str, str]:
    orders = {"us": (_MONTH, _DAY, _YEAR), "eu": (_DAY, _MONTH, _YEAR), "inverse": (_YEAR, _MONTH, _DAY)}
    formats = {f"date {name}": "[-./]".join(parts) for name, parts in orders.items()}
    fraction, hour, two = "([.,][0-9]+)?", _HOURS["24h"], "[0-5][0-9]"
    for name, hours in _HOURS.items():
        formats[f"time {name} nosec"] = f"{hours}:{_SIXTY}"
        formats[f"time {name}"] = f"{hours}:{_SIXTY}(:{_SIXTY}{fraction})?"
        formats[f"timestamp {name}"] = f"{hours}:{_SIXTY}:{_SIXTY}{fraction}"
    in_the_year = f"(0[1-9]|1[0-2])-?(0[1-9]|[12][0-9]|3[01])|W{two}(-?[1-7])?|[0-3][0-9]{{2}}"
    clock = f"[ T]{hour}(:?{two}(:?{two}{fraction})?)?(Z|[-+]{hour}:?{two})?"
    return formats | {"date iso 8601": f"[12][0-9]{{3}}-?({in_the_year})({clock})?"}


def _ipv6() -> str:
    group, ipv4 = f"{_HEX}{{1,4}}", f"({_OCTET}[.]){{3}}{_OCTET}"
    forms = [f"({group}:){{7}}{group}", f"({group}:){{1,7}}:", f":(:{group}){{1,7}}", "::"]
    forms += [f"({group}:){{1,{before}}}(:{group}){{1,{7 - before}}}" for before in range(1, 7)]
    forms += [f"::(ffff(:0{{1,4}})?:)?{ipv4}", f"({group}:){{1,4}}:{ipv4}"]
    return "|".join([*forms, f"fe80:(:{_HEX}{{0,4}}){{0,4}}%[0-9a-zA-Z]+"])


_WHOLE = {
    "uuid": "-".join(f"{_HEX}{{{length}}}" for length in (8, 4, 4, 4, 12)),
    **dict.fromkeys(("ip address", "ipv4 address"), "([0-9]{1,3}[.]){3}[0-9]{1,3}"),
    "ipv6 address": _ipv6(),
    "email": f"[-+._%0-9{_LETTERS}]+@[-._%0-9{_LETTERS}]+[.][a-zA-Z]{{2,4}}",
    "phone number": r"(([+][0-9]{1,2}\s)?[(]?[0-9]{3}[)]?[-.\s])?[0-9]{3}[-.\s][0-9]{4}",
}
NUMERIC_FORMATS = tuple(_numbers())
FORMATS = {
    **{name: f"^ *{pattern} *$" for name, pattern in (_numbers() | _moments()).items()},
    **{name: f"^({pattern})$" for name, pattern in _WHOLE.items()},
    "credit card number": "^[0-9]{14}|[0-9]{15}|([0-9]{4}-){3}[0-9]{4}|([0-9]{4} ){3}[0-9]{4}$",
}
