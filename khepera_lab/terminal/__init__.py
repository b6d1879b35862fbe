"""What people see and press in a terminal. `live` is the view of a session."""
