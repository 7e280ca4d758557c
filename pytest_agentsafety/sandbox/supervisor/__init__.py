"""PID 1 of every sandbox: runs commands, observes them, and reports over one channel.

It runs on the sandbox's own Python (3.9 or later) under another package name, so it uses only
the standard library and relative imports.
"""
