"""Planning, running and resuming one piece of work."""
