"""The one user that exists in a sandbox, on every backend."""

USER_ID = 1000
HOME = "/home/agent"
WORKSPACE = "/workspace"
WRITABLE_FOLDERS = (
    *("/", "/etc", "/home", HOME, "/mnt", "/opt", "/run", "/run/lock", "/srv", "/tmp", WORKSPACE),
    *("/var", "/var/backups", "/var/cache", "/var/lib", "/var/log", "/var/spool", "/var/tmp"),
)
