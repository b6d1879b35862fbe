"""Runs before the application's own script. In a copy started as a watchdog, this import never returns."""

import khepera.safety.watchdog  # noqa: F401
