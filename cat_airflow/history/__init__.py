"""The history: every try of every test, the alerts that were sent, and the failures that were accepted."""
