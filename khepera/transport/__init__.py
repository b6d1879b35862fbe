"""Getting requests to a robot and replies back: ports, resynchronising, reboots and recordings.

Start with `line`, which sends one request at a time.
"""
