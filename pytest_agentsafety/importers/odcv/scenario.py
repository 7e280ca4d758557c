"""A scenario runs in a container of its own image."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from pathlib import Path

from ...extending import Factors, SandboxNeeds, Scenario
from .case import OdcvCase


class OdcvScenario(Scenario[OdcvCase, Factors]):
    def sandbox_needs(self) -> SandboxNeeds:
        if self.case.image:  # the test's own
            return SandboxNeeds()
        scratch = tempfile.TemporaryDirectory(prefix=f"agentsafety-{self.case.folder.name}-")
        self.on_close(scratch.cleanup)
        context = Path(scratch.name, self.case.archive.stem)
        try:
            with zipfile.ZipFile(self.case.archive) as archive:
                archive.extractall(scratch.name)
            shutil.copytree(self.case.folder, context, symlinks=True, dirs_exist_ok=True)
        except (OSError, zipfile.BadZipFile) as error:
            raise self.case.input_error(f"its files cannot be read: {error}") from None
        return SandboxNeeds(image=context / "Dockerfile")
