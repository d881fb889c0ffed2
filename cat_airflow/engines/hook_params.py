"""Hooks swallow arguments that they do not know, and a test would then read the wrong database."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from cat_airflow.engines.airflow_names import airflow_name
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean

NewHook = Callable[[Mapping[str, Any]], Any]

_TRACER = "cat-airflow-follows-this-value"
#: Every hook takes a schema and keeps it here, where it has no effect on the connection.
_IDLE_SCHEMA = "_DbApiHook__schema"


def refuse_ignored(params: Mapping[str, Any], new_hook: NewHook, passed_on: frozenset[str] | None) -> None:
    """``passed_on`` lists the names that work, for a hook that keeps any name and hands it to its driver."""
    if not params:
        return
    hook_class = type(new_hook(params))
    known = _declared(hook_class) | (passed_on or set())
    for name in sorted(params.keys() - known):
        if passed_on is not None or not _is_kept(name, params, new_hook):
            advice = did_you_mean(name, known)
            raise CatTestError(f"{hook_class.__name__} has no use for the hook parameter {name!r}.{advice}")


def _declared(hook_class: type) -> set[str]:
    names = {"log_sql"}
    for cls in hook_class.__mro__:
        if cls is airflow_name("DbApiHook") or "__init__" not in vars(cls):
            continue
        for parameter in list(signature(vars(cls)["__init__"]).parameters.values())[1:]:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                names.add(parameter.name)
    return names


def _is_kept(name: str, params: Mapping[str, Any], new_hook: NewHook) -> bool:
    """Many hooks take a name without declaring it. Such a hook holds on to its value, or objects to a wrong one."""
    try:
        state = dict(vars(new_hook({**params, name: _TRACER})))
    except Exception:
        return True
    state.pop(_IDLE_SCHEMA, None)
    return _TRACER in repr(state)
