"""The names of columns that are likely to hold a secret, or something about a person."""

import re

from cat_airflow.spec.spelling import words_in

#: Found anywhere in a name once its words are joined, as in user_email and EMAILADDRESS.
_ANYWHERE = re.compile(
    "passw|passphrase|passcode|secret|token|credential|apikey|accesskey|privatekey|sessionid|cookie"
    "|email|phone|address|street|birth|passport|socialsec|national(id|ins|n)|taxid|taxn|licen[cs]en|driv(er|ing)s?lic"
    "|(credit|debit|id|bank)card|cardn|cardhold|accountn[uo]|routingn|bankacc|personal(id|n|code)|identityn"
    "|(first|last|full|middle|given|family|maiden|nick|user|sur|fore|cust|customer)name"
)
#: Found only as a whole word, since other words hold them.
_WORDS = frozenset(
    {"pwd", "pw", "pass", "pin", "otp", "salt", "jwt", "auth", "mail", "mobile", "tel", "cell", "fax", "msisdn"}
    | {"addr", "ip", "dob", "born", "bday", "card", "cc", "ccn", "pan", "cvv", "cvc", "iban"}
    | {"ssn", "sin", "nin", "nino", "nid", "tin", "itin", "cpf", "dni", "bsn", "pesel", "aadhaar", "fname", "lname"}
)
#: A name of one of these is not a person's. Any other could be.
_THINGS = frozenset(
    {"product", "item", "category", "brand", "model", "plan", "campaign", "channel", "event", "status", "type", "tag"}
    | {"table", "column", "schema", "database", "file", "field", "job", "task", "test", "metric", "source", "app"}
    | {"country", "state", "region", "city", "store", "shop", "warehouse", "department", "currency", "day", "month"}
)


def suggests_personal(name: str) -> bool:
    """Tell whether a column's name suggests a password, a token, or a person's name, address, birth or numbers."""
    words = words_in(name)
    if _ANYWHERE.search("".join(words)) or not _WORDS.isdisjoint(words):
        return True
    return not {"name", "names"}.isdisjoint(words) and _THINGS.isdisjoint(words)
