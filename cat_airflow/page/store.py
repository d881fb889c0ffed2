"""The page's queries on Airflow's database."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models import DagModel, DagRun, DagTag, TaskInstance
from airflow.models.xcom import XComModel
from sqlalchemy import JSON, and_, column, exists, func, or_, select, text, true
from sqlalchemy.orm import Session

_KEYS = ("cat_result", "cat_results")
SEVERAL_TESTS = ("CatTableOperator", "CatSuiteOperator", "SuiteTable")
#: They count as tests even if they have never left a result.
_TESTS = (
    *("CatTestOperator", "CatTestSensor", "ListedTest", "MergeRanges"),
    "CatReconciledTable",
    *SEVERAL_TESTS,
)
#: They leave a result only when they break.
_PREPARATIONS = ("ListTests", "PlanRanges", "ListTables")
#: A key range is no test. Its result is a part of another task's.
_RANGE_OPERATOR, _RANGE_KEY = "CompareRange", "cat_range"

_RUN, _TASK, _XCOM = DagRun.__table__, TaskInstance.__table__, XComModel.__table__
#: From Airflow 3.4, each try of a task keeps its own row and its own XCom, and the map index has another name.
_HAS_ROW_PER_TRY = "working_set" in _TASK.c
_INDEX = _TASK.c.region_index if _HAS_ROW_PER_TRY else _TASK.c.map_index
_IS_LATEST_TRY = _TASK.c.working_set.is_(True) if _HAS_ROW_PER_TRY else true()

#: Of an XCom, the results of some names. A failed task keeps its failures too, since they say why it failed.
_NAMED = """
    select jsonb_agg({}) as value
    from jsonb_path_query(coalesce(stored.value, 'null'), 'lax $[*]') as result
    where coalesce(result ->> 'name' = any(:names), true)
        or (task_instance.state = 'failed' and result ->> 'verdict' <> 'Passed')
"""
#: Spares reading the XCom of a mapped task's other instances. Two operators label each with its test or its tables,
#: which Airflow cuts at 250 characters. The instances of a plain one are told apart by their index.
_MAY_HOLD_THEM = f"""(
    task_instance.{_INDEX.name} < 0
    or case when task_instance.operator in ('ListedTest', 'CatReconciledTable') then
        coalesce(length(rendered_map_index), 250) >= 250
        or rendered_map_index = any(:labels)
        or (strpos(rendered_map_index, ', ') > 0 and string_to_array(rendered_map_index, ', ') && :labels)
    else task_instance.task_id <> all(:names) or task_instance.{_INDEX.name} = any(:numbers) end
)"""
BRIEF_FIELDS = frozenset({"format", "name", "verdict", "only_warns", "accepted_until"})
_BRIEF = (
    "case jsonb_typeof(result) when 'object' then jsonb_strip_nulls(jsonb_build_object({})) else result end".format(
        ", ".join(f"'{field}', result -> '{field}'" for field in sorted(BRIEF_FIELDS))
    )
)


class Name(NamedTuple):
    """What finds a test among its task's, from run to run."""

    text: str
    #: Tells namesakes apart, from 0.
    number: int = 0

    def __str__(self) -> str:
        return f"{self.text} #{self.number + 1}" if self.number else self.text

    @property
    def endings(self) -> list[str]:
        """The name with and without its suite. Airflow may show its task as any of them."""
        parts = self.text.split(" / ")
        return [" / ".join(parts[at:]) for at in range(len(parts))]


class Run(NamedTuple):
    id: int
    dag_id: str
    run_id: str
    at: datetime
    state: str


class Instance(NamedTuple):
    """A task instance, with what it left in XCom."""

    run: Run
    task_id: str
    map_index: int
    state: str | None
    operator: str | None
    #: What Airflow calls it.
    title: str
    stored: Any


class Store:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._is_postgres = session.get_bind().dialect.name == "postgresql"
        if self._is_postgres:  # Compiling these queries would take longer than running them.
            session.execute(text("set local jit = off"))

    def current_dags(self) -> list[str]:
        return list(self._session.scalars(select(DagModel.dag_id).where(~DagModel.is_stale)))

    def tags(self, dag_ids: Collection[str]) -> dict[str, list[str]]:
        tags = defaultdict(list)
        for dag_id, tag in self._session.execute(select(DagTag.dag_id, DagTag.name).where(DagTag.dag_id.in_(dag_ids))):
            tags[dag_id].append(tag)
        return tags

    def run(self, dag_id: str, run_id: str) -> Run | None:
        row = self._session.execute(_runs().where(_RUN.c.dag_id == dag_id, _RUN.c.run_id == run_id)).first()
        return Run(*row) if row else None

    def runs(self, dag_ids: Collection[str], places: range, before: Run | None = None) -> list[Run]:
        """Of each DAG's runs that have started, those at these places. Place 0 is the newest."""
        place = func.row_number().over(partition_by=_RUN.c.dag_id, order_by=(_RUN.c.run_after.desc(), _RUN.c.id.desc()))
        started = _runs().add_columns(place.label("place")).where(_RUN.c.dag_id.in_(dag_ids), _RUN.c.state != "queued")
        if before:
            same_time = and_(_RUN.c.run_after == before.at, _RUN.c.id < before.id)
            started = started.where(or_(_RUN.c.run_after < before.at, same_time))
        ranked = started.subquery()
        rows = self._session.execute(select(ranked).where(ranked.c.place.between(places.start + 1, places.stop)))
        return [Run(*row[:-1]) for row in rows]

    def tests_in(self, runs: Sequence[Run], task_id: str | None = None) -> list[Instance]:
        """A user's own subclass is known for a test by the results that it has left, in any run."""
        other = _XCOM.alias()
        ever_left_one = exists().where(
            other.c.dag_id == _TASK.c.dag_id, other.c.task_id == _TASK.c.task_id, other.c.key.in_(_KEYS)
        )
        is_test = or_(
            _TASK.c.operator.in_(_TESTS),
            _pushed(_KEYS).exists(),
            and_(_TASK.c.state.is_distinct_from("success"), _TASK.c.operator.not_in(_PREPARATIONS), ever_left_one),
        )
        query = _instances(runs, _results()).where(is_test)
        return self._read(runs, query if task_id is None else query.where(_TASK.c.task_id == task_id))

    def instances(self, runs: Sequence[Run], tasks: Iterable[tuple[str, str]]) -> list[Instance]:
        """``tasks``: each as its DAG's id and its own."""
        return self._read(runs, _instances(runs, _results()).where(_is_among(tasks)))

    def named(
        self, runs: Sequence[Run], tasks: Iterable[tuple[str, str]], names: Collection[Name], *, brief: bool
    ) -> list[Instance]:
        """Like ``instances``, but free to leave out results of other names, and with ``brief`` all but the verdicts."""
        if not (self._is_postgres and names):
            return self.instances(runs, tasks)
        texts = [name.text for name in names]
        may_hold_them = text(_MAY_HOLD_THEM).bindparams(
            names=texts,
            labels=[ending for name in names for ending in name.endings],
            numbers=[name.number for name in names],
        )
        picking = text(_NAMED.format(_BRIEF if brief else "result")).bindparams(names=texts)
        kept = picking.columns(column("value", JSON)).lateral("kept")
        stored = select(_results().label("value")).lateral("stored")
        query = _instances(runs, kept.c.value).join(stored, true()).join(kept, true())
        query = query.where(_is_among(tasks), may_hold_them, kept.c.value.is_not(None))
        # A task with no XCom comes back as a list of one null.
        return [each._replace(stored=None) if each.stored == [None] else each for each in self._read(runs, query)]

    def _read(self, runs: Sequence[Run], query: Any) -> list[Instance]:
        by_id = {run.id: run for run in runs}
        rows = self._session.execute(query) if runs else ()
        return [Instance(by_id[run], *rest) for run, *rest in rows]


def _runs() -> Any:
    return select(_RUN.c.id, _RUN.c.dag_id, _RUN.c.run_id, _RUN.c.run_after, _RUN.c.state)


def _pushed(keys: Sequence[str]) -> Any:
    """A task's XCom, by its primary key. As a join it gets plans that take seconds for a large mapped task."""
    if _HAS_ROW_PER_TRY:
        its_own = [_XCOM.c.task_instance_id == _TASK.c.id]
    else:
        its_own = [_XCOM.c.dag_run_id == _RUN.c.id, _XCOM.c.task_id == _TASK.c.task_id, _XCOM.c.map_index == _INDEX]
    return select(_XCOM.c.value).where(*its_own, _XCOM.c.key.in_(keys)).correlate(_RUN, _TASK).limit(1)


def _results() -> Any:
    """Not those of an earlier try, which a cleared task still has if it dies before it starts."""
    is_stale = and_(_TASK.c.state == "failed", _XCOM.c.timestamp < _TASK.c.queued_dttm)
    return _pushed(_KEYS).where(is_stale.is_not(true())).scalar_subquery()


def _instances(runs: Sequence[Run], value: Any) -> Any:
    of_the_run = and_(_TASK.c.dag_id == _RUN.c.dag_id, _TASK.c.run_id == _RUN.c.run_id, _IS_LATEST_TRY)
    title = func.coalesce(_TASK.c.rendered_map_index, _TASK.c.task_display_name, _TASK.c.task_id)
    return (
        select(_RUN.c.id, _TASK.c.task_id, _INDEX, _TASK.c.state, _TASK.c.operator, title, value)
        .select_from(_RUN.join(_TASK, of_the_run))
        .where(_RUN.c.id.in_([run.id for run in runs]), _TASK.c.state.is_distinct_from("removed"))
        .where(_TASK.c.operator.is_distinct_from(_RANGE_OPERATOR))
        .where(or_(_INDEX < 0, ~_pushed([_RANGE_KEY]).exists()))
    )


def _is_among(tasks: Iterable[tuple[str, str]]) -> Any:
    by_dag: Mapping[str, set[str]] = defaultdict(set)
    for dag_id, task_id in tasks:
        by_dag[dag_id].add(task_id)
    return or_(False, *(and_(_TASK.c.dag_id == dag_id, _TASK.c.task_id.in_(ids)) for dag_id, ids in by_dag.items()))
