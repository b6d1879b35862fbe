"""The page that shows a robot in the browser. `server` serves it, and a `Panel` says what it holds."""
