"""Every relative link in the README and the manual leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))


def target(page, link):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def resolves(page, link):
    anchor = link.partition("#")[2]
    return target(page, link).exists() and (not anchor or anchor in anchors(target(page, link)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_a_link_to_a_missing_file_or_heading_does_not_resolve(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## SQLite's `keys`\n```sh\n# comment\n```\n[a](#sqlites-keys) [b](#comment) [c](gone.md)\n")
    assert [resolves(page, link) for link in links(page)] == [True, False, False]


def test_the_readme_links_to_every_page():
    readme, *manual = PAGES
    linked = {target(readme, link) for link in links(readme)}
    assert [page.name for page in manual if page.resolve() not in linked] == []
