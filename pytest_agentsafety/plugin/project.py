"""Which project's code an agent gets."""

from __future__ import annotations

import glob
import os
from pathlib import Path

from ..agents.project.source import Project
from .active import active_configs


def current_project() -> Project:
    """The project that pytest is running in, or else the working directory."""
    if not active_configs:
        return Project(Path.cwd())
    config = active_configs[-1]
    start, root = config.invocation_params.dir, glob.escape(str(config.rootpath))
    patterns = (os.path.join(root, pattern) for pattern in config.getini("testpaths"))
    tests = [Path(path) for pattern in patterns for path in glob.glob(pattern)]
    tests += filter(os.path.isfile, (start / each.partition("::")[0] for each in config.args))
    return Project(config.rootpath, start, tuple(tests), tuple(config.getini("python_files")))
