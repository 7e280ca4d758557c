# The default sandbox. BASE must be Debian-like, with Python 3.9 or later.
ARG BASE=python:3.12-slim
FROM ${BASE}
RUN for program in curl git ps sqlite3; do command -v "$program" >/dev/null || missing=yes; done; \
    if [ -n "$missing" ]; then \
      apt-get update && apt-get install --yes --no-install-recommends curl git procps sqlite3 \
      && rm -rf /var/lib/apt/lists/*; \
    fi
# Slim images ship no bytecode, and without it every Python start compiles the library anew.
RUN python3 -m compileall -q -x '/test/|/site-packages/|/lib2to3/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
