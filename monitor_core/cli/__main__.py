"""`python -m monitor_core.cli` is the `driftline` command."""

from monitor_core.cli import main

main()
