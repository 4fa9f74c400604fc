"""Builds a DAG for each monitor file, or a task group for a DAG of your own."""

import os
import textwrap
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import (
    DAG,
    Asset,
    AssetAlias,
    AssetOrTimeSchedule,
    CronTriggerTimetable,
    Param,
    TaskGroup,
    chain,
    get_parsing_context,
)
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.exceptions import AirflowTimetableInvalid

from driftline_airflow.files import MonitorFile, read_file, read_folder
from driftline_airflow.tasks import CheckQuality, Explain, MeasureAndJudge, Notify, Step, WaitForData
from monitor_core.config.monitor import Monitor

TAG = "driftline"
BROKEN_TAG = "driftline-broken"
EXPLAIN_LIMIT = timedelta(seconds=45)
"""The longest that an alert waits for an explanation, which is tried once."""

LOOK_EVERY = timedelta(minutes=5)


def dag_id(monitor_name: str) -> str:
    return f"driftline_{monitor_name}"


def monitor_dags(folder: str | os.PathLike[str]) -> list[DAG]:
    """A DAG for each monitor file in and below the folder.

    A broken file gets a DAG that shows the error and fails at once. To raise would stop every DAG of the calling file.
    """
    # A worker needs only the DAG of its own task.
    wanted = get_parsing_context().dag_id
    files = read_folder(Path(folder).absolute())
    return [_dag(file) for file in files if wanted in (None, dag_id(file.monitor.name))]


def monitor_tasks(file: str | os.PathLike[str], *, group_id: str | None = None) -> TaskGroup:
    """One monitor's steps, inside the DAG that is being defined. That DAG's schedule replaces the monitor's."""
    read = read_file(Path(file).absolute())
    with TaskGroup(group_id or dag_id(read.monitor.name).replace(".", "_"), tooltip=read.error or "") as group:
        _add_steps(read)
    return group


def _dag(file: MonitorFile) -> DAG:
    try:
        schedule = _schedule(file.monitor)
    except (AirflowTimetableInvalid, ValueError) as error:
        monitor = file.monitor
        plain = monitor.model_copy(
            update={"schedule": None, "airflow": monitor.airflow.model_copy(update={"assets": ()})}
        )
        return _dag(MonitorFile(plain, f"{monitor.file}: Airflow refuses its schedule or assets: {error}"))
    monitor, name = file.monitor, dag_id(file.monitor.name)
    summary = file.error or f"Drift and performance of {monitor.name}, by {monitor.window} ({monitor.timezone})."
    with DAG(
        name,
        dag_display_name=f"{name} (broken file)" if file.error else name,
        description=summary,
        # As a code block, so that nothing in an error is taken for markup.
        doc_md=textwrap.indent(textwrap.fill(file.error or f"Built from {monitor.file}", 100), "    ") + "\n",
        schedule=schedule,
        # One run fills in all the windows that were missed, and makes one message of them.
        catchup=False,
        tags={TAG, *monitor.airflow.tags, *([BROKEN_TAG] if file.error else [])},
    ) as dag:
        _add_steps(file)
    # Only now, or each task would get a copy, and validating those takes most of the time of serialising a DAG.
    dag.params = ParamsDict(_trigger_form(monitor))
    return dag


def _schedule(monitor: Monitor) -> CronTriggerTimetable | AssetOrTimeSchedule:
    # A monitor that is switched on shows at once whether it works.
    timetable = CronTriggerTimetable(monitor.cron, timezone=monitor.timezone, run_immediately=True)
    timetable.validate()
    assets: list[Any] = [Asset.ref(uri=one) if "://" in one else Asset.ref(name=one) for one in monitor.airflow.assets]
    return AssetOrTimeSchedule(timetable=timetable, assets=assets) if assets else timetable


def _trigger_form(monitor: Monitor) -> dict[str, Param]:
    return {
        "as_of": Param(
            None,
            type=["null", "string"],
            pattern=r"^\s*(\d{4}[-/]\d\d[-/]\d\d([T ].+)?)?\s*$",
            title="As of",
            description=(
                f"Such as 2024-06-08 or 2024-06-08T14:00, in {monitor.timezone}. The run takes the last window that "
                "is complete by then. Leave it empty for the run's own date."
            ),
        ),
        "notify": Param(
            True,
            type="boolean",
            title="Notify",
            description="Switch this off to only store the window. An older window or a backfill never sends.",
        ),
    }


def _add_steps(file: MonitorFile) -> None:
    settings = file.monitor.airflow
    shared = {
        "file": file,
        "retries": settings.retries,
        "retry_delay": settings.retry_delay,
        "execution_timeout": settings.time_limit,
        **settings.model_dump(include={"pool", "queue", "owner"}, exclude_none=True),
    }

    def add(step: type[Step], **own: Any) -> Step:
        return step(task_id=step.step_id, **shared | own)

    patience = settings.patience(file.monitor.calendar)
    alias = AssetAlias(dag_id(file.monitor.name))
    chain(
        add(
            WaitForData,
            mode="reschedule",
            poke_interval=min(LOOK_EVERY, patience / 4),
            # The step ends its own wait, well before this.
            timeout=patience + timedelta(days=7),
        ),
        add(CheckQuality),
        add(MeasureAndJudge, inlets=[alias], outlets=[alias]),
        add(Explain, retries=0, execution_timeout=min(EXPLAIN_LIMIT, settings.time_limit)),
        add(Notify, trigger_rule="all_done"),
    )
