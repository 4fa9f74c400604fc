"""What a CSV file cannot say about itself."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from monitor_core.config.fields import Many, Section


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding. Name one such as utf-8, windows-1252 or utf-16.") from None
    return name


def _delimiter(given: str) -> str:
    delimiter = "\t" if given.lower() in ("tab", r"\t") else given
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise ValueError("Give one character in quotes, such as ';', or the word tab.")
    return delimiter


class CsvFormat(Section):
    """Settings for CSV files. An error or a note names the one that is needed."""

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    """Such as windows-1252 or utf-16. Default: UTF-8."""
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """Default: the comma, semicolon, tab or bar that the header has."""
    escape: Literal['"', "\\"] = '"'
    """What stands before a quote inside a quoted cell."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark; the other one groups thousands. Default: the only one that fits the numbers."""
    missing: Many[str] | None = None
    """What stands for no value, besides an empty cell. Default: the usual spellings, such as NULL and NA."""
    text: Many[str] = ()
    """Columns to read as text, although they look like numbers or dates."""
    skip_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    """Lines above the header. Default: those that look like a title."""
    skip_footer: Annotated[int, Field(ge=0, le=1000)] | None = None
    """Rows below the data, such as totals. Blank ones do not count."""
    short_rows: bool = False
    """Whether a row may leave out the empty cells at its end."""
