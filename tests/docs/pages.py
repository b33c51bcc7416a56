"""The README and the manual, cut into sections and their fenced blocks."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


@dataclass
class Section:
    page: Path
    anchor: str
    blocks: list[tuple[str, str]] = field(default_factory=list)
    """The language and the text of each fenced block."""
    spans: list[str] = field(default_factory=list)
    """The inline code."""
    links: list[str] = field(default_factory=list)

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}#{self.anchor}"

    @property
    def code(self):
        return "".join(text for _, text in self.blocks)


def sections(page):
    found, heading = [Section(page, "")], False
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        if heading:
            found.append(Section(page, _anchor(token.content)))
        heading = token.type == "heading_open"
        if token.type == "fence":
            found[-1].blocks.append((token.info, token.content))
        for child in token.children or []:
            if child.type == "code_inline":
                found[-1].spans.append(child.content)
            elif child.type in ("link_open", "image"):
                found[-1].links.append(child.attrs.get("href") or child.attrs["src"])
    return found


def _anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


SECTIONS = [section for page in PAGES for section in sections(page)]
