"""What the demo does and says."""

import html
import os
import shlex
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from email.message import EmailMessage
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from monitor_core.cli.dashboard import write_report
from monitor_core.cli.output import progress
from monitor_core.cli.text import plain, table
from monitor_core.demo.folder import MONITORS, Folder
from monitor_core.demo.inbox import Inbox, listening
from monitor_core.demo.warehouse import CREDIT, until_yesterday
from monitor_core.errors import DataError, require
from monitor_core.jobs.run import run

_WIDTH = 120
_MOST_SLACK_BLOCKS = 6
_EXTRAS = {"dashboard": "uvicorn", "airflow": "airflow"}
_console = Console(highlight=False, markup=False)


def once(path: Path, nights: int) -> None:
    folder = Folder(path)
    _prepare(folder, nights)
    _heading(f"3. The last night: {folder.last_day}")
    _say("The airports' weather records really do stop on 30 December, while the models go on scoring.")
    with listening() as inbox, folder.sending_to(inbox.channels):
        as_of = folder.last_day + timedelta(days=1)
        if find_spec("airflow"):
            _through_airflow(folder, str(as_of))
        else:
            _say("Airflow is not installed (it comes with the 'airflow' extra), so the same steps run without the DAG.")
            for name in MONITORS:
                run(folder.monitor(name), as_of=as_of, store=folder.store)
    _show_messages(inbox, folder)
    _suggest(folder)


def with_scheduler(path: Path, nights: int, port: int) -> None:
    if not find_spec("airflow"):
        # Only for its error: importing an Airflow that is there would set up a home outside the demo's folder.
        require("airflow", extra="airflow")
    sandboxes = import_module("driftline_airflow.sandbox")
    # Before anything is replaced, since the port may be taken by this same demo.
    sandboxes.check_free(port)
    folder = Folder(path, until_yesterday())
    _prepare(folder, nights)
    _heading("3. Airflow")
    _say("The dates are moved so that 31 December, when the weather records stop, was yesterday. Starting...")
    sandbox = sandboxes.Sandbox(
        folder.airflow, folder.monitors, port=port, settings={"DRIFTLINE_STORE": str(folder.store)}
    )
    # A shell starts a background job with SIGINT ignored.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        listening() as inbox,
        folder.sending_to(inbox.channels),
        sandbox.serving() as check,
    ):
        _say(f"Airflow is at {sandbox.url} (user admin, password {sandbox.password}).")
        _say(f"The dashboard is in its menu, and at {sandbox.url}/driftline/ once you have logged in.")
        _say("The scheduler now runs last night, and each e-mail is shown here. Stop with Ctrl-C.")
        while True:
            check()
            while inbox.mails:
                _show_mail(inbox.mails.pop(0))
            time.sleep(0.5)


def _prepare(folder: Folder, nights: int) -> None:
    folder.set_up()
    _heading("1. A warehouse of real predictions")
    _say("New York's flights of September to December 2013, scored by models that were trained on January.")
    _say(f"Data: {CREDIT}. No fault is planted.")
    _say(f"The warehouse, three monitor files and the store are in {_shown(folder.path)}.")
    _heading(f"2. The nights from {folder.last_day - timedelta(days=nights)} on, each against the 28 before")
    rows = []
    with progress("Replaying", nights * len(MONITORS)) as advance:
        for name in MONITORS:
            results = folder.replay(name, nights, advance)
            breached = [result for result in results if result.breached]
            causes = Counter(policy for one in breached for policy in {each.subject.policy for each in one.breached})
            found = ", ".join(f"{policy} {count}" for policy, count in causes.most_common())
            rows.append((name, folder.monitor(name).task, str(len(results)), str(len(breached)), found))
    _console.print(table("", ("monitor", "task", "nights", "with a breach", "nights by policy"), rows))


def _through_airflow(folder: Folder, as_of: str) -> None:
    sandboxes = import_module("driftline_airflow.sandbox")
    sandbox = sandboxes.Sandbox(folder.airflow, folder.monitors, settings={"DRIFTLINE_STORE": str(folder.store)})
    _say("Each monitor's DAG runs in an Airflow of the demo's own, which takes a moment to set up.")
    with sandbox.worker() as worker:
        for name in MONITORS:
            states = worker.submit(sandboxes.run_dag, f"driftline_{name}", {"as_of": as_of}).result()
            _say(f"  driftline_{name}: {', '.join(f'{task} {state}' for task, state in states.items())}")
            if states["notify"] != "success":
                raise DataError(f"The DAG driftline_{name} failed. See {folder.airflow / 'worker.log'}.")


def _show_messages(inbox: Inbox, folder: Folder) -> None:
    _heading(f"4. Caught on 127.0.0.1: {len(inbox.mails)} e-mails and {len(inbox.posts)} Slack messages")
    if not (inbox.mails and inbox.posts):
        raise DataError("The last night should have raised an alert, and did not.")
    _say("Here is one of each." + (" No server is running to answer their links." if find_spec("airflow") else ""))
    _show_mail(inbox.mails[0])
    (folder.path / "e-mail.html").write_text(_body(inbox.mails[0], "html"), encoding="utf-8")
    blocks: list[dict[str, Any]] = inbox.posts[-1]["blocks"]
    lines = [part["text"] for block in blocks for part in block.get("elements") or [block["text"]]]
    more = ["..."] if len(lines) > _MOST_SLACK_BLOCKS else []
    _show_panel("Slack", [*map(html.unescape, lines[:_MOST_SLACK_BLOCKS]), *more])


def _show_mail(mail: EmailMessage) -> None:
    _show_panel(
        f"E-mail to {mail['To']}", [f"Subject: {mail['Subject'].strip()}", "", *_body(mail, "plain").splitlines()]
    )


def _body(mail: EmailMessage, kind: str) -> str:
    part = mail.get_body((kind,))
    return str(part.get_content()) if part else ""


def _show_panel(title: str, lines: list[str]) -> None:
    text = Text("\n").join(map(plain, lines))
    _console.print(Panel(text, title=plain(title, "bold"), title_align="left", width=min(_console.width, _WIDTH)))


def _suggest(folder: Folder) -> None:
    file, report = folder.file(MONITORS[0]), folder.path / "report.html"
    write_report(MONITORS[0], report, store=folder.store)
    _heading("5. What to try next")
    driftline = "driftline" if shutil.which("driftline") else _shown(Path(sys.executable).with_name("driftline"))
    store = f"--store {_shown(folder.store)}"
    needs = {name: "" if find_spec(module) else f" (needs the '{name}' extra)" for name, module in _EXTRAS.items()}
    steps = {
        "Open the report": report.as_uri(),
        "See the e-mail as it was sent": (folder.path / "e-mail.html").as_uri(),
        f"Serve the dashboard{needs['dashboard']}": f"{driftline} serve {store}",
        "Look at Thanksgiving": f"{driftline} run {_shown(file)} --as-of 2013-11-29 {store}",
        f"Run it all under Airflow's scheduler{needs['airflow']}": f"{driftline} demo --airflow",
        "Monitor a table of your own": f"{driftline} init --help",
    }
    for what, how in steps.items():
        _say(f"{what}:\n  {how}")


def _shown(path: Path) -> str:
    """As it would be typed here."""
    return shlex.quote(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path))


def _heading(text: str) -> None:
    _console.print(f"\n{text}", style="bold")


def _say(text: str) -> None:
    # Unwrapped, so that a command can be copied.
    _console.print(text, soft_wrap=True)
