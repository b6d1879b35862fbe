"""One tick of a control loop: which requests are due, and what the replies mean. Start with `schedule`."""
