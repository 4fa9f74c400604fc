"""The default policies: what they catch, and what they let pass."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.logs import START, make_log, on_day

FAULTS = {
    "nulls": ("nulls", "amount", lambda values: values.mask(np.arange(len(values)) % 5 < 2)),
    "stuck number": ("stuck", "x", lambda values: values * 0 + 0.25),
    "stuck category": ("stuck", "city", lambda values: "Oslo"),
    "unit up": ("range", "amount", lambda values: values * 10),
    "unit down": ("range", "amount", lambda values: values / 10),
    "unit of a signed column": ("range", "x", lambda values: values * 10),
    "sentinel": ("range", "amount", lambda values: values.mask(np.arange(len(values)) % 30 == 0, -9999)),
    "respelled": ("unseen", "city", lambda values: values.str.upper()),
}
BASELINES = [{"previous": 28}, {"previous": 1}, {"previous": 2}, {"previous": 4}, {"path": "training.parquet"}]


def days_of(log):
    return (log["ts"] - START).dt.days


def spoil(log, column, change, first=29, last=None):
    rows = days_of(log).between(first, first if last is None else last)
    log.loc[rows, column] = change(log.loc[rows, column])
    return log


def wandering(log, spread=1.0):
    """Give x a level of its own on each day, as the weather has."""
    levels = np.random.default_rng(1).normal(0, spread, 100)
    return log.assign(x=log["x"] + levels[days_of(log)])


@pytest.mark.parametrize("baseline", BASELINES, ids=str)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_data_fault_makes_one_breach_in_its_column(play, fault, baseline):
    policy, column, change = FAULTS[fault]
    play.files.write(make_log(days=5, seed=1), "training")
    night = play.night(spoil(make_log(), column, change), baseline=baseline)
    assert night.breaches == {(policy, column)}
    assert night.on(policy, column).severity == "critical"


@pytest.mark.parametrize("previous", [28, 4])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_day_in_the_baseline_does_not_hide_the_next(play, fault, previous):
    policy, column, change = FAULTS[fault]
    log = spoil(spoil(make_log(), column, change, 26), column, change)
    # Spellings that the baseline has are no longer unseen, but they are still a drift.
    assert column in {name for _, name in play.night(log, baseline={"previous": previous}).breaches}, policy


@pytest.mark.parametrize("fault", ["nulls", "stuck number", "stuck category", "unit up"])
def test_nor_does_a_faulty_week(play, fault):
    policy, column, change = FAULTS[fault]
    assert (policy, column) in play.night(spoil(spoil(make_log(), column, change, 15, 21), column, change)).breaches


@pytest.mark.parametrize("redact", [[], ["x", "amount", "city"]], ids=["plain", "redacted"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_one_incident_until_the_data_is_back(play, fault, redact):
    policy, column, change = FAULTS[fault]
    log = spoil(make_log(days=45), column, change, 12, 31)
    nights = play.nights(log, 10, 44, baseline={"previous": 10}, columns={"redact": redact})
    assert play.events == [(policy, "opened", 12), (policy, "recovered", 32)]
    assert all(night.on(policy, column).severity == "critical" for night in nights[2:22])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_redacted_column_gives_no_value_away(play, fault):
    policy, column, change = FAULTS[fault]
    verdict = play.night(spoil(make_log(), column, change), columns={"redact": [column]}).on(policy, column)
    said = json.dumps([verdict.change, verdict.anchor], allow_nan=False).lower()
    assert verdict.severity
    assert not any(value in said for value in ("oslo", "lima", "0.25", "9999", "9,999", "mean"))
    assert verdict.anchor.get("size") is None


def test_a_breach_says_from_what_to_what(play):
    verdict = play.night(spoil(make_log(), "amount", FAULTS["nulls"][2])).on("nulls", "amount")
    assert (verdict.change, verdict.value, verdict.threshold) == ("nulls 0% to 40%", 0.4, 0.08)


@pytest.mark.parametrize("baseline", BASELINES, ids=str)
def test_a_moderate_shift_is_a_drift(play, baseline):
    play.files.write(make_log(days=5, seed=1), "training")
    night = play.night(spoil(make_log(), "x", lambda values: values + 0.7), baseline=baseline)
    assert night.breaches == {("drift", "x")}


def test_a_column_that_wanders_needs_a_larger_shift(play):
    assert not any(night.breaches for night in play.nights(wandering(make_log(days=60)), 28, 59))
    assert play.night(spoil(wandering(make_log()), "x", lambda values: values + 6)).breaches & {
        ("drift", "x"),
        ("range", "x"),
    }


@pytest.mark.parametrize(
    ("policy", "column", "change"),
    [
        ("drift", "x", lambda values: values + 1),
        ("performance", "label", lambda values: values.to_numpy()[::-1]),
        ("unseen", "city", lambda values: values.mask(np.arange(len(values)) % 5 == 0, "Rome")),
    ],
)
def test_a_change_that_stays_becomes_the_new_normal_and_one_that_ends_recovers(play, policy, column, change):
    play.nights(spoil(make_log(days=60), column, change, 29, 59), 28, 59)
    assert play.events == [(policy, "opened", 29), (policy, "new_normal", 41)]
    play.nights(spoil(make_log(days=33), column, change), 28, 32)
    assert play.events == [(policy, "opened", 29), (policy, "recovered", 30)]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("previous", [28, 1])
def test_lost_performance(play, task, previous):
    log = spoil(make_log(task), "label", lambda values: values.to_numpy()[::-1])
    assert play.night(log, task, baseline={"previous": previous}).breaches == {("performance", None)}


def test_performance_waits_for_its_labels(play):
    log = spoil(make_log(), "label", lambda values: (1 - values).mask(np.arange(len(values)) % 2 == 0))
    assert play.night(log, now=30, labels={"wait": "3 days"}).on("performance").skipped == "waiting for labels"
    assert play.night(log, now=34, labels={"wait": "3 days"}).on("performance").severity == "critical"


@pytest.mark.parametrize("previous", [28, 1])
@pytest.mark.parametrize("rows", [200, 2000])
def test_top_scores_that_jump_breach_although_psi_is_zero(play, rows, previous):
    log = make_log(rows=rows).drop(columns="prediction")
    log["score"] = np.tile(np.linspace(0.01, 0.42, rows), 30)
    log = spoil(log, "score", lambda values: values.mask(values > values.quantile(0.95), 0.99))
    night = play.night(log, columns={"prediction": None, "label": None}, baseline={"previous": previous})
    assert night.on("predictions", "score").value == pytest.approx(0)
    assert ("tails", "score") in night.breaches
    assert ("positive_rate", "prediction") in night.breaches or rows * previous == 200


@pytest.mark.parametrize("rows", [50, 1000])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_independent_draws_are_quiet(play, task, rows):
    nights = play.nights(make_log(task, days=148, rows=rows), 28, 147, task)
    assert sum(bool(night.breaches) for night in nights) <= 1


def test_a_tiny_shift_in_a_million_rows_is_quiet(play):
    values = np.random.default_rng(0).normal(size=(2, 1_000_000)) + np.array([[0], [0.01]])
    log = pd.DataFrame({"ts": START + pd.to_timedelta(np.repeat([0, 1], 1_000_000), unit="D"), "x": values.ravel()})
    assert not play.night(log, "data", on=1, columns={"id": None}).breaches


def test_constants_ids_and_counters_are_quiet(play):
    log = make_log(days=40)
    shops = np.random.default_rng(0).integers(300, size=len(log)).astype(str)
    log = log.assign(five=5, name="same", empty=np.nan, key="k" + log["id"].astype(str), serial=log["id"], shop=shops)
    for previous in (3, 28):
        assert not set().union(*(night.breaches for night in play.nights(log, 28, 39, baseline={"previous": previous})))


def test_a_constant_that_changes_breaches(play):
    assert play.night(spoil(make_log().assign(rate=5), "rate", lambda _: 9)).breaches == {("stuck", "rate")}


def test_a_column_that_is_often_constant_is_not_stuck(play):
    log = make_log(days=60)
    log["rain"] = log["amount"].where((days_of(log) % 5 == 0) & (log["x"] > 0), 0)
    assert not any(night.breaches for night in play.nights(log, 28, 59))


def calendar_log(days):
    log = make_log(days=days, rows=100)
    times = log["ts"].dt
    return log.assign(
        weekday=times.day_name(),
        dayOfMonth=times.day,
        month=times.month_name(),
        month_number=times.month,
        is_weekend=times.day_of_week >= 5,
        holiday=(days_of(log) == 45) * 1,
    )


@pytest.mark.parametrize("baseline", [{"previous": 28}, {"path": "training.parquet"}], ids=str)
def test_calendar_features_are_quiet_from_the_first_days_on(play, baseline):
    play.files.write(calendar_log(40), "training")
    assert not set().union(*(night.breaches for night in play.nights(calendar_log(70), 1, 69, baseline=baseline)))


@pytest.mark.parametrize(("policy", "value"), [("stuck", "Monday"), ("unseen", "Sat")])
def test_a_weekday_can_still_be_wrong(play, policy, value):
    assert (policy, "weekday") in play.night(spoil(calendar_log(30), "weekday", lambda _: value)).breaches


@pytest.mark.parametrize(("kept", "severity"), [(180, None), (100, "warning"), (30, "critical")])
def test_volume(play, kept, severity):
    log = make_log()
    verdict = play.night(log[~on_day(log, 29) | (log["id"] % 200 < kept)]).on("volume")
    assert (verdict.severity, verdict.change) == (severity, f"rows 200 to {kept}")


@pytest.mark.parametrize("previous", [28, 14, 7])
def test_the_weekend_is_ordinary(play, previous):
    baseline = {"previous": previous}
    log = make_log(days=45, rows=400)
    is_small = log["ts"].dt.day_of_week >= 5
    log = log.assign(x=log["x"] + 3 * is_small, amount=log["amount"].mask(is_small & (log["id"] % 16 == 0)))
    nights = play.nights(log[~is_small | (log["id"] % 8 == 0)], 28, 44, baseline=baseline)
    assert not set().union(*(night.breaches for night in nights))


@pytest.mark.parametrize("previous", [28, 14])
def test_a_monday_as_small_as_a_sunday_is_not(play, previous):
    log = make_log(days=32, rows=400)
    log = log[(log["ts"].dt.day_of_week < 5) & ~on_day(log, 31) | (log["id"] % 8 == 0)]
    assert play.night(log, on=31, baseline={"previous": previous}).breaches == {("volume", None)}


def test_a_changed_unit_shows_in_the_last_digit_where_the_level_varies_widely(play):
    log = make_log()
    levels = np.random.default_rng(0).lognormal(0, 1, 30)
    levels[29] = 0.5
    log["amount"] = (log["amount"] * levels[days_of(log)]).round()
    assert not play.night(log).breaches
    assert play.night(spoil(log, "amount", lambda values: values * 10)).breaches == {("range", "amount")}


def test_a_log_that_began_late_in_a_day_is_quiet(play):
    log = make_log(days=8)
    assert not any(night.breaches for night in play.nights(log[log["id"] >= 170], 0, 7))


def test_an_empty_window_has_one_breach_and_no_other_verdict(play):
    policies = [{"name": "few", "metric": "row_count", "below": 10}]
    night = play.night(make_log(days=29), policies=policies)
    assert [one.subject.policy for one in night if not one.skipped] == ["no_data"]
    assert night.on("no_data").severity == "critical"


def test_weekends_without_rows_are_ordinary_but_an_outage_is_not(play):
    log = make_log(days=45)
    play.nights(log[log["ts"].dt.day_of_week < 5], 21, 70)
    assert play.events == [("no_data", "opened", 45)]


def test_one_absent_model_breaches_alone(play):
    log = make_log()
    log = pd.concat([log.assign(model="a"), log[~on_day(log, 29)].assign(model="b")])
    night = play.night(log, columns={"model": "model"})
    assert [one.subject for one in night if one.severity] == [("no_data", "b", (), None)]
    assert night.on("drift", "x", model="a").value is not None


def test_eight_rows_are_too_few(play):
    log = make_log()
    night = play.night(log[log["id"] < 29 * 200 + 8])
    assert night.breaches == {("volume", None)}
    assert night.on("drift", "x").skipped.startswith("too few rows")
    assert night.on("performance").skipped.startswith("too few labelled rows")


def test_a_first_day_has_nothing_to_compare_with(play):
    assert not play.night(make_log(days=1), on=0).breaches


def test_hourly_windows_follow_the_daily_cycle(play):
    log = make_log(days=4, rows=4800)
    hours = log["ts"].dt.hour
    log = log.assign(hour=hours, x=log["x"] + np.sin(hours / 24 * 2 * np.pi))
    log = log[(hours >= 6) | (log["id"] % 4 == 0)]
    log.loc[on_day(log, 3) & (hours == 23), "amount"] *= 10
    *others, last = play.nights(log, 2, 3, window="hour")
    assert sum(bool(night.breaches) for night in others) <= 1
    assert last.breaches == {("range", "amount")}


def test_schema_changes_name_their_column(play):
    play.files.write(log := make_log(), "training")
    night = play.night(
        log.drop(columns="x").assign(amount="a lot"),
        baseline={"path": "training.parquet"},
        columns={"numeric": ["x", "amount"], "categorical": ["city"]},
    )
    assert night.breaches == {("schema", "x"), ("schema", "amount")}
    assert night.on("schema", "x").change == "the column is gone"


def test_sensitivity_orders_the_breaches(play):
    log = make_log(rows=2000)
    for name, shift in {"small": 0.28, "middling": 0.4, "large": 0.7}.items():
        log[name] = log["x"] - log["x"].groupby(days_of(log)).transform("mean") + shift * on_day(log, 29)
    found = [{name for _, name in play.night(log, sensitivity=level).breaches} for level in ("low", "normal", "high")]
    assert found == [{"large"}, {"large", "middling"}, {"large", "middling", "small"}]


@pytest.mark.parametrize("size", [1e-300, 1e-30, 1e30, 1e150, 1e300])
def test_extreme_numbers_give_verdicts_that_can_be_stored(play, size):
    log = make_log("regression", rows=30).eval("x = x * @size\nlabel = label * @size")
    log = spoil(log, "amount", lambda values: values * size)
    policies = [{"name": name, "metric": name, "calibrate": True} for name in ("mean", "std", "mse", "r2_score", "psi")]
    night = play.night(log, "regression", policies=policies)
    assert json.dumps([(one.value, one.threshold, one.anchor) for one in night], allow_nan=False)
    assert "amount" in {name for _, name in night.breaches}


@pytest.mark.parametrize("fault", FAULTS)
def test_data_that_comes_back_to_a_baseline_full_of_its_fault_opens_nothing(play, fault):
    policy, column, change = FAULTS[fault]
    play.nights(spoil(spoil(make_log(days=100), column, change, 29, 64), column, change, 70, 70), 28, 99)
    expected = [("opened", 29), ("recovered", 65), ("opened", 70), ("recovered", 71)]
    assert play.events == [(policy, *event) for event in expected]


def test_labels_that_stop_arriving_breach_once_their_wait_is_over(play):
    log = spoil(make_log(), "label", lambda values: values * float("nan"))
    assert not play.night(log, now=31, labels={"wait": "2 days"}).breaches
    assert play.night(log, now=32, labels={"wait": "2 days"}).breaches == {("labels", "label")}


def test_scattered_bad_nights_do_not_hide_the_next(play):
    log = make_log(rows=400)
    for number in (8, 13, 17, 22, 29):
        log = spoil(log, "label", lambda labels: labels.to_numpy()[::-1], number, number)
    assert play.night(log).on("performance").severity == "critical"


def test_a_young_logs_first_weekend_is_ordinary(play):
    log = make_log(days=9)
    log = log[(log["id"] >= 3 * 200) & ((log["ts"].dt.weekday < 5) | (log["id"] % 5 < 3))]
    assert not play.night(log, on=8).breaches


def test_a_join_that_matches_nothing_breaches(play):
    log = make_log()
    place = play.files.write(log[["id", "label"]].assign(id=-1 - log["id"]), "outcomes")
    assert "labels.join" in play.night(log, labels=place | {"wait": "1 day"}).on("labels", "label").change
