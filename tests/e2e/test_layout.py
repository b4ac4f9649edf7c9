"""The tree keeps the shape that its documents describe."""

import re

from support import ROOT


def test_imports_point_one_way():
    order = re.findall(r"^subdir\('(.+)'\)", (ROOT / "src/meson.build").read_text(), re.M)
    backward = [
        f"{path.relative_to(ROOT)} includes from {folder}"
        for rank, own in enumerate(order)
        for path in (ROOT / "src" / own).glob("*.[ch]")
        for folder in re.findall(r'^#include "(.+)/', path.read_text(), re.M)
        if folder in order[rank + 1:]
    ]
    assert len(order) > 10 and backward == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_documents_lead_somewhere():
    links = [
        (page, target, anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert len(links) > 10
    for page, target, anchor in links:
        path = page.parent / target if target else page
        assert path.exists(), f"{page.name} links to {target}"
        assert not anchor or anchor in anchors(path), f"{page.name} links to {target}#{anchor}"
