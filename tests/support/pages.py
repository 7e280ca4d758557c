"""Takes the code and the commands out of the manual's pages, so that tests run what they show."""

import re

from tests.support.project import REPOSITORY

README, QUICKSTART = REPOSITORY / "README.md", REPOSITORY / "docs/quickstart.md"
PAGES = [README, *sorted(REPOSITORY.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page):
    """The page's shell commands, each on one line and without its comment."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [re.sub(r"\s+#.*", "", line) for line in lines]


def write_code(page, folder):
    """A block that begins with a file's name is added to that file. Other Python is a test."""
    for number, block in enumerate(blocks(page, "python") + blocks(page, "yaml")):
        if named := re.match(r"# ([\w-]+\.\w+)(, continued)?\n", block):
            with (folder / named[1]).open("a" if named[2] else "w") as file:
                file.write(block)
        elif block in blocks(page, "python"):
            (folder / f"test_{page.stem.lower()}_{number}.py").write_text(block)
