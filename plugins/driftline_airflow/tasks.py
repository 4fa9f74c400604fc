"""The steps of a run, as Airflow tasks. What is heavy is imported when one runs, not when it is parsed."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Asset, AssetAlias, BaseOperator, BaseOperatorLink, BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from driftline_airflow.connections import connection_url, store_url
from driftline_airflow.files import MonitorFile
from driftline_airflow.occasion import Occasion, dashboard_url
from monitor_core.config.monitor import Monitor
from monitor_core.errors import ConfigError, DriftlineError, UnavailableError, cause_of
from monitor_core.policy.verdict import NO_DATA
from monitor_core.secrets import mask

if TYPE_CHECKING:
    from monitor_core.results import Result
    from monitor_core.store.database import Store

_ERROR = "error"


class DashboardLink(BaseOperatorLink):
    name = "Driftline dashboard"

    def get_link(self, operator: BaseOperator, *, ti_key: object) -> str:
        assert isinstance(operator, Step)
        return f"{dashboard_url(operator.file.monitor)}/monitors/{operator.file.monitor.name}"


class Step(BaseOperator):
    """One step for one monitor. Nothing of the monitor is a template field, so none of it is rendered or stored."""

    step_id: ClassVar[str]
    operator_extra_links = (DashboardLink(),)

    def __init__(self, *, file: MonitorFile, **options: Any) -> None:
        super().__init__(**options)
        self.file = file

    def execute(self, context: Context) -> Any:
        with self.working(context) as (monitor, store, occasion):
            return self.work(monitor, store, occasion, context)

    def work(self, monitor: Monitor, store: Store, occasion: Occasion, context: Context) -> Any:
        raise NotImplementedError

    @property
    def monitor(self) -> Monitor:
        return self.file.monitor.model_copy(update={"dashboard_url": dashboard_url(self.file.monitor)})

    @contextmanager
    def working(self, context: Context) -> Iterator[tuple[Monitor, Store, Occasion]]:
        """Fails the task at once where a retry cannot help, and leaves the cause for `notify` to announce."""
        from monitor_core.store.database import Store

        try:
            if self.file.error:
                raise ConfigError(self.file.error)
            occasion = Occasion.of(self.monitor, context)
            with Store(store_url()) as store:
                yield self.monitor, store, occasion
        except DriftlineError as error:
            context["ti"].xcom_push(_ERROR, str(error))
            raise (error if isinstance(error, UnavailableError) else AirflowFailException(str(error))) from None
        except Exception as error:
            # Airflow would log it as it is, and does not know the secrets that came from the environment.
            self.log.error("%s", mask(traceback.format_exc()))
            cause = UnavailableError(f"{cause_of(error)}; see the task's log.")
            context["ti"].xcom_push(_ERROR, str(cause))
            raise cause from None


class WaitForData(Step, BaseSensorOperator):
    """Succeeds when the window has a row or the wait is over. The empty window is then judged like any other."""

    step_id = "wait_for_data"

    def execute(self, context: Context) -> Any:
        return BaseSensorOperator.execute(self, context)

    def poke(self, context: Context) -> bool:
        with self.working(context) as (monitor, store, occasion):
            if not occasion.notify or datetime.now(UTC) >= occasion.wait_until:
                return True
            from monitor_core.jobs.run import has_rows

            # A date that was mistyped into the future is refused by the next steps, not waited for.
            if monitor.window_as_of(occasion.as_of).end > datetime.now(UTC):
                return True
            if not (found := has_rows(monitor, store, occasion.as_of, connections=connection_url)):
                self.log.info("The window has no rows yet. Waiting until %s.", occasion.wait_until)
            return found


class CheckQuality(Step):
    step_id = "check_quality"

    def work(self, monitor: Monitor, store: Store, occasion: Occasion, context: Context) -> None:
        if monitor.checks:
            from monitor_core.jobs.run import check_quality

            check_quality(monitor, store, occasion.as_of, connections=connection_url)


class MeasureAndJudge(Step):
    """Its one inlet and outlet is an alias, through which alone a task can emit an asset on some runs only."""

    step_id = "measure_and_judge"

    def work(self, monitor: Monitor, store: Store, occasion: Occasion, context: Context) -> dict[str, Any]:
        from monitor_core.jobs.run import measure_and_judge

        result = measure_and_judge(
            monitor,
            store,
            occasion.as_of,
            catch_up=occasion.catch_up,
            notify=occasion.notify,
            connections=connection_url,
            run_url=occasion.run_url,
        )
        for one in (*result.earlier, result):
            self.log.info("%r, revision %s. %s", one, one.revision, " ".join(one.notes))
        whole = result.as_json(measurements=False)
        outcome = {key: whole[key] for key in ("monitor", "window", "status")}
        if occasion.notify:
            self._emit_if_newly_critical(result, outcome, context)
        return outcome

    def _emit_if_newly_critical(self, result: Result, outcome: dict[str, Any], context: Context) -> None:
        """Airflow's last event says what is known, so a retry loses no event and a cleared task repeats none."""
        critical = [
            {key: incident[key] for key in ("id", "policy", "model", "column", "since")}
            for incident in result.incidents
            if incident["severity"] == "critical" and incident["policy"] != NO_DATA
        ]
        if not critical:
            return
        alias: AssetAlias = self.outlets[0]
        last = context["inlet_events"][alias].ascending(False).limit(1)
        known: Any = (last[0].extra or {}).get("incidents", []) if last else []
        if any(incident not in known for incident in critical):
            extra: dict[str, Any] = {**outcome, "incidents": critical}
            context["outlet_events"][alias].add(Asset(f"{alias.name}_critical"), extra=extra)


class Explain(Step):
    step_id = "explain"

    def work(self, monitor: Monitor, store: Store, occasion: Occasion, context: Context) -> list[str]:
        if monitor.explain == "never":
            return []
        from monitor_core.jobs.run import explain

        return explain(monitor, store, occasion.as_of, connections=connection_url)


class Notify(Step):
    """Runs however the steps before it ended. It is the only leaf, so it fails or is skipped as `measure` was."""

    step_id = "notify"

    def execute(self, context: Context) -> Any:
        ti: Any = context["ti"]
        steps = [self._sibling(step) for step in (WaitForData, CheckQuality, MeasureAndJudge)]
        states = ti.get_task_states(ti.dag_id, task_ids=steps, run_ids=[ti.run_id])[ti.run_id]
        if states[steps[-1]] == "skipped":
            raise AirflowSkipException("Nothing was measured.")
        if states[steps[-1]] != "success":
            cause = "A task before the monitor's own failed."
            if failed := next((step for step in steps if states[step] == "failed"), None):
                cause = ti.xcom_pull(failed, key=_ERROR) or f"The task {failed} was killed or ran out of time."
            self._announce(cause, context)
            raise AirflowFailException(f"Nothing was measured. {cause}")
        try:
            return super().execute(context)
        except UnavailableError as error:
            if ti.try_number > ti.max_tries:
                self._announce(str(error), context)
            raise

    def work(self, monitor: Monitor, store: Store, occasion: Occasion, context: Context) -> list[str]:
        from monitor_core.alerts.delivery import deliver

        if not occasion.notify:
            self.log.info("This run only stores, so nothing is sent.")
            return []
        explained = context["ti"].xcom_pull(self._sibling(Explain)) or ()
        report = deliver(monitor, store, connections=connection_url, explained=explained)
        self.log.info("Sent to: %s.", ", ".join(report.sent) or "no channel, as there is no news")
        report.raise_for_failures()
        return report.sent

    def _announce(self, cause: str, context: Context) -> None:
        """Only a run that could have sent an alert says that it failed."""
        from monitor_core.alerts.failures import announce_failure
        from monitor_core.store.database import Store

        monitor = self.monitor
        try:
            occasion = Occasion.of(monitor, context)
        except ConfigError:
            return
        window = monitor.window_as_of(occasion.as_of)
        if not occasion.notify or window.end > datetime.now(UTC):
            return
        with ExitStack() as stack:
            store = None
            with suppress(DriftlineError):
                store = stack.enter_context(Store(store_url()))
            report = announce_failure(
                monitor,
                store,
                window,
                cause,
                connections=connection_url,
                run_url=occasion.run_url,
                is_salvaged=bool(self.file.error),
            )
        for channel, why in report.failed.items():
            self.log.error("Could not announce the failure to %s: %s", channel, why)

    def _sibling(self, step: type[Step]) -> str:
        return self.task_id.removesuffix(self.step_id) + step.step_id
