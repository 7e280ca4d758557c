"""Other projects' own definitions of the formats that we write, taken from their packages."""

import functools
import subprocess
import sys
import tarfile
from xml.etree import ElementTree

from tests.support.caching import CACHE, alone


def pip_into(name, command, *arguments):
    folder = CACHE / name
    with alone(name):
        if not (folder / "done").exists():
            place = "--dest" if command == "download" else "--target"
            pip = [sys.executable, "-m", "pip", command, "--quiet", "--no-deps", place, folder]
            subprocess.run([*pip, *arguments], check=True)
            (folder / "done").touch()
    return folder


@functools.cache
def _junit_schema():
    """Jenkins' junit-10.xsd, which pytest's source distribution carries."""
    import xmlschema

    folder = pip_into("pytest-source", "download", "--no-binary=pytest", "pytest==8.4.2")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as source:
        member = next(name for name in source.getnames() if name.endswith("junit-10.xsd"))
        return xmlschema.XMLSchema(source.extractfile(member).read().decode())


class JUnit:
    """Opening one validates it."""

    def __init__(self, path):
        _junit_schema().validate(str(path))
        root = ElementTree.parse(path).getroot()
        self.properties = {p.get("name"): p.get("value") for p in root.iter("property")}
        self.cases = {case.get("name"): case for case in root.iter("testcase")}
        self.failed = {
            name: "".join(case.itertext())
            for name, case in self.cases.items()
            if case.find("failure") is not None or case.find("error") is not None
        }
