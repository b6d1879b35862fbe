"""Gets a study to its verdict in few robot hours, and knows when to stop. Start with `rounds`."""
