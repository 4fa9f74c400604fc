"""One spelling for each class, so that labels and predictions of different types meet."""

import re

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")
_UNKNOWN = re.compile(
    r"-1|-9|-?99+|\?|-|n/?a|nan|null|none|unk|tbd|missing|(un|not[ _-])(known|labell?ed|reviewed)"
    r"|(pending|awaiting)([ _-].*)?",
    re.IGNORECASE,
)
_TRUTH = {"true": "1", "false": "0"}


def class_name(value: object) -> str:
    """`1`, `1.0`, `"1"` and `true` are all the class "1"."""
    text = str(value).strip()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else _TRUTH.get(text.lower(), text)


def means_unknown(name: str) -> bool:
    """Whether a class is spelt as logs spell a label that is not known."""
    return bool(_UNKNOWN.fullmatch(name))
