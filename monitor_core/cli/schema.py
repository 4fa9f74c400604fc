"""`driftline schema`: completion and checks for monitor files in an editor."""

import json


def schema() -> None:
    """Print the JSON Schema of a monitor file."""
    from monitor_core.config.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
