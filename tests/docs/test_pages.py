import re

from stgnn.ingest.formats import OPENERS
from stgnn.models import MODELS
from stgnn.nn.spatial import BLOCKS
from stgnn.nn.spatial.block import BlockSettings
from tests.docs import reference
from tests.docs.pages import PAGES, ROOT, SECTIONS

OPTIONS = {
    name: {flag for it in command.params for flag in (*it.opts, *it.secondary_opts)} | {"--help"}
    for name, command in reference.COMMANDS.items()
}


def unnamed(names, *pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return sorted(name for name in names if f"`{name}`" not in text)


def test_every_model_setting_block_and_format_is_documented():
    settings = {name for model in MODELS for name in MODELS[model].settings_class.model_fields}
    assert unnamed({*MODELS, *settings - BlockSettings.model_fields.keys()}, "models.md") == []
    assert unnamed({*BLOCKS, *BlockSettings.model_fields}, "blocks.md", "models.md") == []
    assert unnamed(OPENERS, "data.md") == []


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text() == reference.page(), "Run `make reference`."


def test_every_link_leads_to_a_file_and_a_heading():
    anchors = {(section.page, section.anchor) for section in SECTIONS}

    def resolves(page, link):
        file, _, anchor = link.partition("#")
        target = (page.parent / file).resolve() if file else page
        return (target, anchor) in anchors if anchor else target.exists()

    links = [(it.page, link) for it in SECTIONS for link in it.links if "://" not in link]
    assert links
    assert [link for link in links if not resolves(*link)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link for it in SECTIONS if it.page == PAGES[0] for link in it.links}
    assert set(PAGES[1:]) <= linked


def test_commands_options_and_files_named_in_the_text_exist():
    faults = [(str(it), span) for it in SECTIONS for span in it.spans if not exists(span)]
    assert faults == []


def exists(span):
    if source := re.search(r"\b(benchmarks|stgnn|tests)/[\w/]+\.py", span):
        return (ROOT / source[0]).is_file()
    first = span.removeprefix("stgnn ").split()[0]
    flags = set(re.findall(r"(?<!\S)--[a-z-]+", span))
    if first in OPTIONS:
        return flags <= OPTIONS[first]
    if first.startswith("--"):
        return flags <= set().union(*OPTIONS.values())
    return not re.match(r"stgnn [a-z]", span)
