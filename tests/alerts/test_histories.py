"""Alert histories as tables: a sign for each night's verdict, and the news of each night that has any."""

import json
import random

import pytest

from monitor_core.alerts.tracking import Tracker
from monitor_core.errors import ConfigError
from monitor_core.policy.verdict import NO_DATA, Subject
from monitor_core.store import incidents
from tests.support.nights import TEMP, verdict

LOG = Subject(NO_DATA)
AUC = Subject("performance")

HISTORIES = [
    # verdicts, settings, consecutive, news
    ("....", {}, 1, {}),
    ("wwwwwwwwww..", {}, 1, {1: "opened", 8: "reminded", 11: "recovered"}),
    ("wwwwwww", {"remind": "3 days"}, 1, {1: "opened", 4: "reminded", 7: "reminded"}),
    ("wwwwwwwww", {"remind": 0}, 1, {1: "opened"}),
    ("wcwcw.", {}, 1, {1: "opened", 2: "escalated", 6: "recovered"}),
    ("wwcwww", {"remind": "3 days"}, 1, {1: "opened", 3: "escalated", 6: "reminded"}),
    ("cc~~c", {}, 1, {1: "opened", 3: "new_normal", 5: "opened"}),
    ("w???.", {"remind": "2 days"}, 1, {1: "opened", 5: "recovered"}),
    ("ww.ww.www.w", {}, 3, {9: "opened", 10: "recovered"}),
    ("w?w?w", {}, 3, {5: "opened"}),
]


def test_histories_with_every_night_run_twice(nights):
    for number, (signs, given, consecutive, expected) in enumerate(HISTORIES):
        nights.configure(name=f"history-{number}", **given)
        told = {}
        for night, sign in enumerate(signs, start=1):
            said = (verdict(sign, consecutive=consecutive), verdict(".", LOG))
            told[night] = nights.news(night, *said)
            assert nights.news(night, *said) == "", (signs, night)
        assert {night: news for night, news in told.items() if news} == expected, signs


RERUNS = [
    # runs as night and verdict, consecutive, the news of each run
    ("1w 2w 1. 2w", 1, "opened - - -"),
    ("2. 1c 2.", 1, "- - -"),
    ("1c 1. 1. 2.", 1, "opened recovered - -"),
    ("1. 1c", 1, "- opened"),
    ("1w 1c 1c", 1, "opened escalated -"),
    ("1w 1w 1w 2w", 2, "- - - opened"),
    ("1w 2. 2w", 2, "- - opened"),
    ("1w 1. 2w 3w", 2, "- - - opened"),
    ("1w 2w 3. 3w", 2, "- opened recovered opened"),
]


def test_reruns(nights):
    for number, (runs, consecutive, expected) in enumerate(RERUNS):
        nights.configure(name=f"rerun-{number}")
        told = [nights.news(int(night), verdict(sign, consecutive=consecutive)) or "-" for night, sign in runs.split()]
        assert " ".join(told) == expected, runs


def test_a_rerun_that_ends_with_the_same_verdicts_leaves_the_same_incidents(local_nights):
    monitor, chance = local_nights.monitor, random.Random(4)
    for _ in range(200):
        once, corrected = Tracker(monitor), Tracker(monitor)
        for night in range(1, 9):
            window, sign = local_nights.window(night), chance.choice("ww.")
            for tracker, signs in ((once, sign), (corrected, chance.choice(["", ".", sign]) + sign)):
                for one in signs:
                    tracker.advance(window, [verdict(one, consecutive=3)], as_of=window.end)
            assert [one.since for one in once.incidents] == [one.since for one in corrected.incidents]


def test_performance_is_judged_on_the_night_that_its_labels_are_in(nights):
    waiting = (verdict("?", AUC), verdict("."), verdict(".", LOG))
    assert [nights.news(night, *waiting) for night in (1, 2, 3)] == ["", "", ""]
    late = [(1, [verdict("c", AUC), verdict("c")])]
    (notice,) = nights.run(4, *waiting, earlier=late)["slack-ops"]["notices"]
    assert (notice["title"], notice["incident"]["since"]) == ("performance", "2013-03-05T00:00:00-05:00")
    assert nights.news(4, *waiting, earlier=late) == ""
    assert [nights.news(night, *waiting) for night in (5, 30, 60)] == ["", "", ""]
    assert len(nights.tracker.incidents) == 1


def test_windows_caught_up_make_one_message_with_the_worst_first(nights):
    a, b, c, d, e = (Subject("drift", column=name) for name in "abcde")
    nights.run(1, verdict("c", a))
    earlier = [(2, [verdict(".", a), verdict("c", b), verdict("w", c), verdict("w", d)])]
    last = (verdict(".", b), verdict("w", c), verdict("c", d), verdict("w", e, value=9))
    message = nights.run(3, *last, earlier=earlier)["slack-ops"]
    told = [(notice["title"], notice["news"]) for notice in message["notices"]]
    assert told == [("d", "opened"), ("e", "opened"), ("c", "opened"), ("a", "recovered"), ("b", "passed")]
    assert (message["headline"], message["open_incidents"]) == ("d: psi 0.31 (+2 more, 2 closed)", 3)


def test_no_data_recovers_and_retires_nothing(nights):
    nights.run(1, verdict("w"), verdict(".", LOG))
    told = [nights.news(night, verdict("?"), verdict("c", LOG)) for night in range(2, 12)]
    assert told == ["opened", "", "", "", "", "", "", "reminded", "", ""]
    assert [incident.subject for incident in nights.tracker.incidents] == [LOG, TEMP]


@pytest.mark.parametrize("in_baseline", [30, 2], ids=["fixed baseline", "short baseline"])
def test_an_absent_model_is_announced_once_and_retired(nights, in_baseline):
    nights.configure(remind="1 day", retire_after="4 days")
    old, its_drift = Subject(NO_DATA, "old"), Subject("drift", "old", (), "temp")
    nights.run(1, verdict(".", LOG), verdict(".", old), verdict("w", its_drift))
    gone = (verdict("c", old), verdict("?", its_drift))
    told = [nights.news(night, verdict(".", LOG), *gone[: 2 * (night <= in_baseline)]) for night in range(2, 10)]
    assert told == ["opened", *[""] * 7]
    assert not nights.tracker.incidents and nights.tracker.accepted(old)
    assert nights.news(10, verdict(".", LOG), verdict(".", old)) == ""
    assert nights.news(11, verdict(".", LOG), *gone) == "opened"


def test_incidents_of_what_is_gone_are_retired(nights):
    segment = Subject("drift", None, (("origin", "JFK"),), "wind")
    nights.run(1, verdict("w"), verdict("w", segment), verdict("w", Subject("removed")))
    nights.configure(retire_after="2 days")
    told = [nights.run(night, verdict(".", LOG), verdict("?", segment)).get("slack-ops") for night in (2, 3, 4)]
    assert [message and [notice["change"] for notice in message["notices"]] for message in told] == [
        ["closed without a recovery, as its policy is gone"],
        None,
        [
            "closed without a recovery, as it is no longer watched",
            "closed without a recovery, as it can no longer be judged (too few rows)",
        ],
    ]
    assert not nights.tracker.incidents


def test_the_first_anchor_is_kept_until_the_window_after_the_recovery(nights):
    anchors = []
    for night, sign in enumerate("ww..", start=1):
        nights.run(night, verdict(sign, anchor=None if sign == "." else {"night": night}))
        with nights.store.reading() as connection:
            anchors.append(Tracker.load(connection, nights.monitor).anchors.get(TEMP))
    assert anchors == [{"night": 1}] * 3 + [None]


def test_acknowledging_stops_reminders_but_not_an_escalation_or_the_recovery(nights):
    nights.configure(remind="1 day")
    nights.run(1, verdict("w"))
    incidents.acknowledge(nights.store, 1, actor="ada", note="on it")
    told = [nights.news(night, verdict(sign)) for night, sign in enumerate("wwcc.", start=2)]
    assert told == ["", "", "escalated", "reminded", "recovered"]
    with nights.store.reading() as connection:
        history = [(event.kind, event.actor) for event in incidents.history(connection, 1)]
    assert history[:3] == [("opened", None), ("acknowledged", "ada"), ("escalated", None)]
    with pytest.raises(ConfigError, match="closed already"):
        incidents.accept(nights.store, 1, actor="ada")


@pytest.mark.parametrize(
    ("signs", "expected"), [("wwww", ",,,reminded"), ("cccc", ",,,escalated"), (".w.w", ",,,opened"), ("w..", ",,")]
)
def test_a_mute_holds_until_its_date_even_if_the_incident_comes_and_goes(nights, signs, expected):
    other = Subject("drift", column="wind")
    nights.run(1, verdict("w"), verdict("w", other, value=0.2))
    incidents.mute(nights.store, 1, nights.window(5).end, actor="ada")
    assert ",".join(nights.news(night, verdict(sign)) for night, sign in enumerate(signs, start=2)) == expected
    assert nights.news(5, verdict("c", other)) == "escalated"


def test_what_is_accepted_stays_quiet_until_it_worsens_or_has_been_in_order(nights):
    nights.run(1, verdict("w", anchor={"mean": 1}))
    incidents.accept(nights.store, 1, actor="ada")
    assert [nights.news(night, verdict("w")) for night in (1, 2, 20)] == ["", "", ""]
    assert nights.tracker.accepted(TEMP) and not nights.tracker.incidents and not nights.tracker.anchors
    assert nights.news(21, verdict("c", anchor={"mean": 2})) == "opened"
    assert nights.tracker.anchors == {TEMP: {"mean": 2}}
    incidents.accept(nights.store, 2, actor="ada")
    assert [nights.news(night, verdict(sign)) for night, sign in enumerate("c.w", start=22)] == ["", "", "opened"]


def test_routing_and_a_channel_added_later(nights):
    notify = [
        {"name": "all", "connection": "a"},
        {"name": "pager", "connection": "b", "min_severity": "critical"},
        {"name": "modellers", "connection": "c", "policies": ["performance"]},
    ]

    def told(night, drift, auc):
        messages = nights.run(night, verdict(drift), verdict(auc, AUC))
        return {name: [notice["news"] for notice in message["notices"]] for name, message in messages.items()}

    nights.configure(notify=notify)
    assert told(1, "w", "w") == {"all": ["opened", "opened"], "modellers": ["opened"]}
    assert told(2, "c", ".") == {"all": ["escalated", "recovered"], "pager": ["opened"], "modellers": ["recovered"]}
    nights.configure(notify=[{"name": "new", "connection": "d"}, *notify])
    assert told(1, "w", "w") == {}
    assert told(3, "w", ".") == {"new": ["opened"]}
    nights.configure(notify=[{"name": "newer", "connection": "e"}, *notify])
    assert told(4, ".", ".") == {"all": ["recovered"], "pager": ["recovered"]}


def test_hostile_names_come_back_from_the_store_as_they_went_in(nights):
    subject = Subject("drift", "a\0b", (('or"der', "<script>\n\0"), ("x", None)), "Größe\0")
    assert [nights.news(night, verdict("w", subject, change="\0")) for night in (1, 2)] == ["opened", ""]
    incidents.mute(nights.store, 1, nights.window(9).end, actor="ada")
    assert nights.news(3, verdict("c", subject)) == ""
    (incident,) = nights.tracker.incidents
    assert json.loads(json.dumps(incident.as_json(nights.monitor.calendar.zone), allow_nan=False))["model"] == "a\0b"
