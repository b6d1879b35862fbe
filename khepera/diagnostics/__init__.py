"""What `khepera check` does. Start with `checkup`."""
