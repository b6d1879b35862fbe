"""Gets a study to its verdict in few robot hours: rounds, first departures, and knowing when to stop."""
