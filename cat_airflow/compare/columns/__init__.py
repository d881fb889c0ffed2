"""Which columns of two sets meet, and which of them are withheld."""
