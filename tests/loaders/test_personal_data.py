import pytest

from cat_airflow.loaders.formats.personal_data import is_marked_personal

MARKED = [
    *("pii", "PII.Name", "pii:do-not-share", "pii:no-export", "containspii", "hasPII", "Sensitive", "gdpr", "PHI"),
    *("personal-data", "pii:true", "highly_confidential", "PII_LEVEL_2"),
    {"containsPII": True},
    {"contains_pii": "yes"},
    {"pii_masked": False},
    {"pii": {"kind": "mail"}},
    {"governance": {"labels": ["finance", "pii"]}},
    {"sensitivity": "high"},
    {"data_classification": "Restricted"},
    {"masking_policy": "hash_it"},
]
UNMARKED = [
    *("nightly", "non-pii", "nonPII", "no_pii", "nonsensitive", "pii:false", "pii-free", "graphic", "personalized"),
    *("case-insensitive", None),
    {"containsPII": False},
    {"pii": None},
    {"pii_type": "none"},
    {"pii": {"enabled": False}},
    {"case_sensitive": True},
    {"sensitivity": "public"},
    {"sensitivity": "non-pii"},
    {"owner": "finance"},
]


@pytest.mark.parametrize("label", MARKED, ids=str)
def test_a_mark_is_found_in_any_spelling(label):
    assert is_marked_personal(["nightly", "non-pii"], label)


@pytest.mark.parametrize("label", UNMARKED, ids=str)
def test_a_denial_is_no_mark(label):
    assert not is_marked_personal(label)
