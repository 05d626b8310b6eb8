"""Running a sweep's jobs in worker processes on this machine."""
