"""Every option in one model, and the lists of names that follow from their declarations."""

from dataclasses import replace

from cat_airflow.spec.fixtures import Fixtures
from cat_airflow.spec.options import Block, Fill, Option
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.profile import Profile
from cat_airflow.spec.query_test import Comparison, Expecting
from cat_airflow.spec.reconciliation import Scope
from cat_airflow.spec.sets import Sets, TableOptions


class AllOptions(Scope, TableOptions, Expecting, Sets, Fixtures, Comparison, Policy, Privacy):
    """The options of every kind of test, side by side and under their full names. The profile is read apart."""


def _under_every_name() -> dict[str, Option]:
    options = {}
    for name, option in (Profile.declared() | AllOptions.declared()).items():
        for short in option.short_names:
            options[short.name] = replace(option, on=option.on | short.also_on, keys=short.keys, short_names=())
        options[name] = option
    return options


#: Each option's declaration, under its full name and under each of its short names.
DECLARED = _under_every_name()
#: The full name that each short name stands for.
FULL_NAMES = {short.name: name for name, option in DECLARED.items() for short in option.short_names}
#: The short names that set an option of both sets.
FOR_BOTH_SETS = [short.name for option in DECLARED.values() for short in option.short_names if short.for_both_sets]


def names_on(block: Block) -> tuple[str, ...]:
    """Return the names of the options that a block takes."""
    return tuple(name for name, option in DECLARED.items() if option.on & block)


def arguments_of(block: Block) -> tuple[str, ...]:
    """Return the Python arguments for a block. They leave out the profile, for which Airflow has its own."""
    return tuple(name for name in names_on(block) if name not in Profile.model_fields)


def inherited_by(block: Block) -> frozenset[str]:
    """Return the names that a block takes from the defaults around it."""
    names = {"inherited_masks"}
    for name in names_on(block):
        if Block.DEFAULTS in DECLARED[name].on and block not in DECLARED[name].not_inherited_by:
            names.add(name)
    return frozenset(names)


def filled_as(*fills: Fill) -> tuple[str, ...]:
    """Return the names of the options that hold these kinds of text."""
    return tuple(name for name, option in DECLARED.items() if option.fill in fills)


#: The arguments of ``CatTestOperator``, and those that defaults can hold.
TEST_ARGUMENTS, DEFAULT_ARGUMENTS = arguments_of(Block.TEST), arguments_of(Block.DEFAULTS)
WITH_JINJA = tuple(name for name, option in DECLARED.items() if option.takes_jinja)
#: Airflow's arguments for a sensor. They are no options of a test, but stand beside those.
SENSOR_ARGUMENTS = (
    *("poke_interval", "timeout", "mode", "deferrable"),
    *("soft_fail", "silent_fail", "never_fail", "exponential_backoff", "max_wait"),
)
