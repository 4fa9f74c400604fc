"""What an Airflow run asks of a monitor."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self
from urllib.parse import quote

from airflow.sdk import Context, conf

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError


@dataclass(frozen=True, slots=True)
class Occasion:
    """All of it follows from the run and none from the clock, so a cleared task gets the same again."""

    as_of: datetime
    notify: bool
    catch_up: bool
    wait_until: datetime
    run_url: str

    @classmethod
    def of(cls, monitor: Monitor, context: Context) -> Self:
        run = context["dag_run"]
        is_backfill = run.run_type == "backfill"
        if is_backfill and monitor.is_snapshot:
            raise ConfigError(f"{monitor.name} has no columns.timestamp, so it has no past windows to backfill.")
        # A backfill hands the same form to each of its runs.
        form = {} if is_backfill else run.conf or {}
        chosen = form.get("as_of") and moment_from(form["as_of"], "as_of")
        # A cron schedule's interval has no width, and a run with no logical date has no interval.
        anchor = chosen or run.data_interval_end or run.run_after
        as_of = monitor.calendar.instant(anchor)
        due = as_of if run.run_type == "scheduled" else monitor.window_as_of(as_of).end + monitor.delay
        return cls(
            as_of,
            notify=not is_backfill and form.get("notify") is not False,
            catch_up=not chosen,
            wait_until=due + monitor.airflow.patience(monitor.calendar),
            run_url=f"{_base_url()}/dags/{run.dag_id}/runs/{quote(run.run_id)}",
        )


def dashboard_url(monitor: Monitor) -> str:
    """The monitor's own setting, or else the pages inside this Airflow."""
    return monitor.dashboard_url or f"{_base_url()}/driftline"


def _base_url() -> str:
    given = conf.get("api", "base_url", fallback=None)
    return (given or f"http://localhost:{conf.get('api', 'port', fallback='8080')}").rstrip("/")
