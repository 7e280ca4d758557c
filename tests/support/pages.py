"""Takes the code and the commands out of the manual's pages, so that tests run what they show."""

import re

from tests.support.project import REPOSITORY

DOCS = REPOSITORY / "docs"
README, QUICKSTART = REPOSITORY / "README.md", DOCS / "quickstart.md"
PAGES = [README, *sorted(DOCS.glob("**/*.md"))]
_BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")


def blocks(page, language):
    return [code for marked, code in _BLOCK.findall(page.read_text()) if marked == language]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def anchors(page):
    """Those that GitHub gives the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    """The page's shell commands, each on one line and without its comment."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)#.*", "", line))]


def write_code(page, folder):
    """A block that begins with a file's name is added to that file. Other Python is a test."""
    for number, block in enumerate(blocks(page, "python") + blocks(page, "yaml")):
        if named := re.match(r"# ([\w-]+\.\w+)(, continued)?\n", block):
            with (folder / named[1]).open("a" if named[2] else "w") as file:
                file.write(block)
        elif block in blocks(page, "python"):
            (folder / f"test_{page.stem.lower()}_{number}.py").write_text(block)
