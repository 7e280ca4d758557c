"""The Docker backend: the same supervisor, as PID 1 of an unprivileged container."""
