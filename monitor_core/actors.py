"""Who is recorded as having acknowledged, muted or accepted an incident outside Airflow."""

import getpass


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have a number and no name.
        return "unknown"
