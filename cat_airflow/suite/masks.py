"""Masks of tables add up: one that is set further in must not show what an outer one hides."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cat_airflow.spec.option_types import read_columns
from cat_airflow.suite.placeholders import from_environment


def masks_of(properties: Mapping[str, Any]) -> tuple[str, ...]:
    with suppress(ValueError):  # Defining the test reports it.
        return read_columns(from_environment(properties.get("mask_columns", ())))
    return ()


def with_outer_masks(own: Mapping[str, Any], outer: Mapping[str, Any]) -> dict[str, Any]:
    if not (masks_of(own) and masks_of(outer)):
        return dict(own)
    return {**own, "mask_columns": list(dict.fromkeys([*masks_of(outer), *masks_of(own)]))}
