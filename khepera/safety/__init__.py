"""Stopping the wheels however a program ends.

Start with `watchdog`, the process that owns the port; `client` is its other end.
"""
