"""What the page asks of Airflow's own database: DAGs, runs, the states of tasks, and results in XCom."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models import DagModel, DagRun, DagTag, TaskInstance
from airflow.models.xcom import XComModel
from sqlalchemy import and_, case, func, or_, select, true
from sqlalchemy.orm import Session

from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.roles import Role

_KEYS = ("cat_result", "cat_results")
#: The date that a run is about, as a task's ``tested_date`` gives it. Partitions came with Airflow 3.2.
_TESTED_AT = func.coalesce(
    *([DagRun.partition_date] if hasattr(DagRun, "partition_date") else []),
    case((DagRun.data_interval_start < DagRun.logical_date, DagRun.data_interval_start), else_=DagRun.logical_date),
    DagRun.run_after,
)
_TASK = TaskInstance.__table__
#: From Airflow 3.4, each try of a task keeps a row of its own, and the map index has another name.
_HAS_ROW_PER_TRY = "working_set" in _TASK.c
_INDEX = _TASK.c.region_index if _HAS_ROW_PER_TRY else _TASK.c.map_index
_IS_LATEST_TRY = _TASK.c.working_set.is_(True) if _HAS_ROW_PER_TRY else true()
_RUNS_AT_ONCE = 400


class Run(NamedTuple):
    """A run of a DAG."""

    id: int
    dag_id: str
    run_id: str
    tested_at: datetime
    run_after: datetime
    state: str


class Instance(NamedTuple):
    """The latest try of a task in one run."""

    run: Run
    task_id: str
    map_index: int
    try_number: int
    state: str | None
    operator: str | None
    queued_at: datetime | None
    #: What Airflow calls it.
    title: str

    @property
    def role(self) -> Role:
        return Role.of(self.operator)

    @property
    def scope(self) -> str:
        return self.role.scope(self.task_id)


class Stored(NamedTuple):
    """What a task has left in XCom."""

    value: Any
    written_at: datetime


class AirflowState:
    """Read-only queries in one session of Airflow's database."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def dags(self) -> dict[str, bool]:
        """Return each DAG that has not been deleted, with whether its file fails to import."""
        query = select(DagModel.dag_id, DagModel.has_import_errors)
        rows = self._session.execute(query.where(or_(~DagModel.is_stale, DagModel.has_import_errors.is_(True))))
        return {dag_id: bool(is_broken) for dag_id, is_broken in rows}

    def tags(self, dag_ids: Collection[str]) -> dict[str, list[str]]:
        tags = defaultdict(list)
        for dag_id, tag in self._session.execute(select(DagTag.dag_id, DagTag.name).where(DagTag.dag_id.in_(dag_ids))):
            tags[dag_id].append(tag)
        return tags

    def run(self, dag_id: str, run_id: str) -> Run | None:
        row = self._session.execute(_runs().where(DagRun.dag_id == dag_id, DagRun.run_id == run_id)).first()
        return Run(*row) if row else None

    def newest_runs(self, dag_ids: Collection[str], each: int = 1, changed_since: datetime | None = None) -> list[Run]:
        """Return so many runs of each DAG, those for the latest dates first."""
        place = func.row_number().over(partition_by=DagRun.dag_id, order_by=(_TESTED_AT.desc(), DagRun.id.desc()))
        wanted: list[Any] = [DagRun.dag_id.in_(dag_ids)]
        if changed_since:
            wanted.append(or_(DagRun.updated_at >= changed_since, DagRun.state == "running"))
        ranked = _runs().add_columns(place.label("place")).where(*wanted).subquery()
        rows = self._session.execute(select(ranked).where(ranked.c.place <= each).order_by(ranked.c.place))
        return [Run(*row[:-1]) for row in rows]

    def runs_between(self, dag_ids: Collection[str], start: datetime, end: datetime) -> list[Run]:
        """Return the runs that tested a date from ``start`` to just before ``end``."""
        rows = self._session.execute(_runs().where(DagRun.dag_id.in_(dag_ids), start <= _TESTED_AT, end > _TESTED_AT))
        return [Run(*row) for row in rows]

    def instances(
        self, runs: Sequence[Run], *, states: Collection[str] = (), scopes: Collection[str] = ()
    ) -> list[Instance]:
        """Return the tasks of some runs. ``states`` keeps only those, and ``scopes`` at least those in one of them."""
        title = func.coalesce(_TASK.c.rendered_map_index, _TASK.c.task_display_name, _TASK.c.task_id)
        columns = _TASK.c.task_id, _INDEX, _TASK.c.try_number, _TASK.c.state, _TASK.c.operator, _TASK.c.queued_dttm
        of_the_run = and_(_TASK.c.dag_id == DagRun.dag_id, _TASK.c.run_id == DagRun.run_id, _IS_LATEST_TRY)
        state = _TASK.c.state
        is_wanted = state.in_(states) if states else state.is_distinct_from("removed")
        query = select(DagRun.id, *columns, title).join(_TASK, of_the_run).where(is_wanted)
        if 0 < len(scopes) <= _RUNS_AT_ONCE:
            query = query.where(or_(*(_TASK.c.task_id.startswith(scope, autoescape=True) for scope in scopes)))
        found = []
        for by_id in _some_by_id(runs):
            rows = self._session.execute(query.where(DagRun.id.in_(by_id)))
            found += [Instance(by_id[run], *rest) for run, *rest in rows]
        return found

    def stored(self, instances: Sequence[Instance]) -> dict[Instance, Stored]:
        """Return what each task has left in XCom. A task that has left no result there is left out."""
        by_place = {(each.run.id, each.task_id, each.map_index): each for each in instances}
        place = XComModel.dag_run_id, XComModel.task_id, XComModel.map_index
        query = select(*place, XComModel.value, XComModel.timestamp).where(XComModel.key.in_(_KEYS))
        if _HAS_ROW_PER_TRY:
            query = query.join(_TASK, and_(_TASK.c.id == XComModel.task_instance_id, _IS_LATEST_TRY))
        task_ids = {each.task_id for each in instances}
        if len(task_ids) <= _RUNS_AT_ONCE:
            query = query.where(XComModel.task_id.in_(task_ids))
        found = {}
        for by_id in _some_by_id(list({each.run for each in instances})):
            for run, task_id, index, value, written_at in self._session.execute(
                query.where(XComModel.dag_run_id.in_(by_id))
            ):
                if instance := by_place.get((run, task_id, index)):
                    found[instance] = Stored(value, written_at)
        return found


def _runs() -> Any:
    return select(
        DagRun.id, DagRun.dag_id, DagRun.run_id, _TESTED_AT.label("tested_at"), DagRun.run_after, DagRun.state
    )


def _some_by_id(runs: Sequence[Run]) -> Iterator[dict[int, Run]]:
    for some in in_parts(runs, _RUNS_AT_ONCE):
        yield {run.id: run for run in some}
