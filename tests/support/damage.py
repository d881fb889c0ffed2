"""Statements that each damage the rows of one table of a history in SQLite."""

_NO_RECORD = ["'{'", "'[1]'", "'null'", "x'ff00'", """'{"format": 1, "sample": 1}'""", """'{"format": 1, "day": []}'"""]
OF_RESULTS = [f"update cat_results set result = {text}" for text in _NO_RECORD]
OF_TESTS = [f"update cat_tests set about = {text}" for text in _NO_RECORD[:2]]
OF_ACCEPTANCES = [
    *(f"update cat_acceptances set sizes = {text}" for text in [*_NO_RECORD[:4], """'{"rows": "x"}'"""]),
    *(f"update cat_acceptances set {column} = 'x'" for column in ("last_day", "up_to", "given_at", "ended_at", "day")),
]
OF_ALERTS = ["update cat_alerts set sizes = '[1]'", """update cat_alerts set open_days = '["x"]'"""]
