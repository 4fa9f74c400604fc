"""Tells personal data and identifiers from vocabularies and quantities, by a column's name and some of its values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MOST_VOCABULARY = 60
"""A text column with more distinct values than this is not plainly a vocabulary."""
ENOUGH_VALUES = 100
"""With fewer, what a sample shows holds only for the run that drew it."""

_PERSONAL = re.compile(
    r"\w(?:@|%40)[\w-]+\.\w"  # e-mail address
    r"|\b\d{1,5} (?:[A-Z]\w+ ){1,3}(?:Street|St|Road|Rd|Avenue|Ave|Lane|Boulevard|Blvd)\b"  # street address
    r"|(?<![\d-])\d{3}[- ]\d{2}[- ]\d{4}(?![\d-])"  # US social security number
    r"|(?<![\w.])\+\d(?:[-. ()]{0,2}\d){7,}|(?<![\d-])\(?\d{3}(?:\) ?|[-. ])\d{3}[-. ]\d{4}(?!\d)"  # phone number
    r"|(?<!\d)\d{4}([- ])\d{4}\1\d{4}\1\d{4}(?!\d)"  # payment card
    r"|\b[A-Z]{2}\d{2} ?[A-Z\d]{4}(?: ?\d){7,26}\b"  # IBAN
)
# A UUID or a hash, an IPv4 address, or a long number. Versions look like these too.
_TOKEN = re.compile(r"[\da-fA-F]{8}-?[\da-fA-F]{4}-?[\da-fA-F]{4}|\b\d{1,3}(?:\.\d{1,3}){3}\b|(?<![\d.])\d{7}")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_NAME_PART = re.compile(r"[^\W\d_][^\W\d_A-Z]+(?:['-]?[^\W\d_]+)?,?")

KEY_WORDS = ("id", "uuid", "guid", "key")
_SUFFIXES = frozenset({*KEY_WORDS, "name", "number", "num", "no", "nr", "ref", "code", "address"})
_OF_PEOPLE = frozenset(
    {"customer", "cust", "user", "client", "patient", "member", "employee", "person", "applicant", "borrower", "holder"}
    | {"account", "card", "contact", "first", "last", "full", "given", "family", "national", "tax", "street", "ip"}
    | {"username", "firstname", "lastname", "fullname", "surname", "email", "mail", "phone", "telephone", "mobile"}
    | {"ssn", "passport", "iban", "msisdn", "imei", "mrn", "dob"}
)
_ROLES = frozenset(
    {"agent", "officer", "owner", "assignee", "reviewer", "approver", "author", "manager", "analyst", "underwriter"}
    | {"doctor", "physician", "nurse", "driver", "courier", "rep", "advisor", "operator", "by"}
)
_OF_QUANTITIES = frozenset(
    {"amount", "price", "cost", "revenue", "salary", "income", "balance", "total", "count", "population", "volume"}
    | {"bytes", "size", "seconds", "ms", "micros", "nanos", "duration", "latency", "cents"}
)
_ROW_NUMBER = re.compile(r"index|(index)?level0|indexlevel\d+|unnamed\d+|rownumber")
# A handful of values are kinds of thing, whatever the column is called: the clients are web, iOS and Android.
_HANDFUL = 10
# Fewer are streets, airports and brands.
_FEWEST_PEOPLE = 3
_MOST_SEGMENTS = 500


@dataclass(frozen=True, slots=True)
class Traits:
    """What a column seems to hold."""

    is_identifier: bool = False
    """It tells rows or entities apart, and so is not inferred as a feature."""
    is_personal: bool = False
    """Its values stay hidden even as the names of models, versions and segments."""
    is_open: bool = False
    """It is a quantity or a small vocabulary, whose values may be quoted."""


def words_of(name: str) -> tuple[str, ...]:
    """`PredictedAt`, `predicted_at` and `Predicted at` have the same words."""
    return tuple(word.lower() for word in _WORD.findall(name))


def looks_personal(value: str) -> bool:
    return bool(_PERSONAL.search(value))


def is_vocabulary(name: str, values: Collection[str], distinct: int) -> bool:
    """`values` are distinct ones, and there are `distinct` in all."""
    return (
        distinct <= MOST_VOCABULARY
        and not any(looks_personal(value) or _TOKEN.search(value) for value in values)
        and not _names_people(name, values)
        and not _are_numbers(values)
    )


def traits_of_text(name: str, values: Sequence[str]) -> Traits:
    distinct = set(values)
    is_many = len(distinct) > MOST_VOCABULARY
    has_shape = 2 * sum(map(looks_personal, distinct)) > len(distinct)
    of_people = _names_people(name, distinct)
    is_unique = len(values) >= ENOUGH_VALUES and len(distinct) >= 0.9 * len(values)
    is_token = 2 * sum(bool(_TOKEN.search(value)) and " " not in value for value in distinct) > len(distinct)
    return Traits(
        is_identifier=has_shape
        or (is_many and (of_people or is_token or _is_key(name)))
        or (is_unique and 2 * sum(" " in value for value in distinct) < len(distinct)),
        is_personal=has_shape or of_people or (is_token and is_many) or len(distinct) > _MOST_SEGMENTS,
        is_open=is_vocabulary(name, distinct, len(distinct)),
    )


def traits_of_whole_numbers(name: str, values: Sequence[float]) -> Traits:
    """Serial numbers are long, not round, and spread evenly over their range. Quantities bunch or trail off."""
    distinct = sorted(set(values))
    if _ROW_NUMBER.fullmatch("".join(words_of(name))):
        return Traits(is_identifier=True)
    if not distinct:
        return Traits(is_open=True)
    low, first, middle, third, high = (
        distinct[round(share * (len(distinct) - 1))] for share in (0.02, 0.25, 0.5, 0.75, 0.98)
    )
    of_people = _is_of_people(name)
    if (of_people or _is_key(name)) and (len(distinct) > MOST_VOCABULARY or middle >= 1e5):
        return Traits(is_identifier=True, is_personal=of_people or middle >= 1e7 or len(distinct) > _MOST_SEGMENTS)
    is_round = 2 * sum(value % 10 == 0 for value in distinct) > len(distinct)
    if len(distinct) <= _HANDFUL or is_round or _OF_QUANTITIES.intersection(words_of(name)):
        return Traits(is_open=True)
    # The middle half of a uniform distribution takes 52% of this range, and that of a normal one 33%.
    is_even = first >= 1e6 and third - first >= 0.42 * (high - low)
    is_long = first >= 1e8 and third < 10 * first
    return Traits(is_identifier=is_even, is_personal=is_even or is_long, is_open=not (is_even or is_long))


def shape_of(text: str) -> str:
    """What a text looks like, without giving it away: `9,99`."""
    return re.sub(r"[^\W\d]", "x", re.sub(r"\d", "9", text))


def _is_key(name: str) -> bool:
    return words_of(name)[-1:] in [(word,) for word in KEY_WORDS]


def _is_of_people(name: str) -> bool:
    """`customer`, `user_id` and `name` are, but not `customer_age`, `num_users` or `city_name`."""
    words = list(words_of(name))
    if words[-1:] == ["address"] or words == ["name"]:
        return True
    has_suffix = bool(words) and words[-1] in _SUFFIXES
    subject = words[:-1] if has_suffix else words
    return bool(subject) and (subject[-1] in _OF_PEOPLE if has_suffix else _OF_PEOPLE.issuperset(subject))


def _names_people(name: str, values: Collection[str]) -> bool:
    """By given names, the column's name, or as many values are all a few capitalised words. New York is no person."""
    are_names = sum(map(_is_like_a_name, values)) >= 0.9 * len(values) > 0
    with_given_name = sum(map(_has_given_name, values))
    if (with_given_name >= _FEWEST_PEOPLE and 4 * with_given_name > len(values)) or (
        are_names and _ROLES.intersection(words_of(name)[-1:])
    ):
        return True
    if _is_of_people(name):
        return (
            are_names
            or len(values) > _HANDFUL
            or "".join(words_of(name)).endswith(("firstname", "lastname", "surname"))
        )
    return are_names and len(values) > 2 * _HANDFUL


def _is_like_a_name(value: str) -> bool:
    parts = value[:100].split()
    return 2 <= len(parts) <= 4 and all(part[0].isupper() and _NAME_PART.match(part) for part in (parts[0], parts[-1]))


def _has_given_name(value: str) -> bool:
    """As in `Mary Johnson`, `mary.johnson` or `JOHNSON, MARY`."""
    words = re.findall(r"[^\W\d_]+", value[:100].lower())
    return not _given_names().isdisjoint(words[1:] if "," in value else words[:-1])


@cache
def _given_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("given_names.txt").read_text(encoding="utf-8").split())


def _are_numbers(values: Collection[str]) -> bool:
    """More than a handful with six digits or more: dates of birth, or phone and national numbers of any country."""
    return sum(len(re.findall(r"\d", value[:100])) >= 6 for value in values) > 2 * _HANDFUL
