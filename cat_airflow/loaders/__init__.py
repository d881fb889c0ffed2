"""A file or a set of arguments becomes drafts, and a draft becomes a test. CAT's spellings end here."""
