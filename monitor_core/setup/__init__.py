"""The first ten minutes: writing a monitor file, and checking one."""
