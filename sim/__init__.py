"""A simulated robot in an arena, and an emulator that puts it on a serial line. Start with `bench`."""
