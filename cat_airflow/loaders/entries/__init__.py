"""An entry of a suite, or the arguments of an operator, becomes a draft. Each of its mistakes is found here."""
