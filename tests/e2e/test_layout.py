"""The tree keeps the shape that its documents describe."""

import re
from graphlib import TopologicalSorter
from os.path import dirname

from support import ROOT

SOURCES = [path for top in ("src", "cmd") for path in (ROOT / top).rglob("*.[ch]")]


def module(path):
    """A .c file and its header, such as base/text."""
    return str(path.relative_to(ROOT).with_suffix("")).removeprefix("src/")


def includes():
    """The modules whose headers each module includes."""
    graph = {module(path): set() for path in SOURCES}
    for path in SOURCES:
        for name in re.findall(r'^#include "(.+)\.h"', path.read_text(), re.M):
            name = name if "/" in name else f"{dirname(module(path))}/{name}"
            if name in graph and name != module(path):
                graph[module(path)].add(name)
    return graph


def layers():
    """The folders that each folder may include, by the table in docs/architecture.md."""
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| (\d) \| `([\w/]+)` \|[^|]*\|([^|]*)\|$", page, re.M)

    def up_to(highest):
        return {folder for layer, folder, _ in rows if layer <= highest}

    return {
        folder: {folder, *re.findall(r"`([\w/]+)`", text)}.union(
            *map(up_to, re.findall(r"layers? (?:0 to )?(\d)", text)),
            {"job", *up_to("4")} - {"docker", "kube"} if "the model" in text else (),
        )
        for _, folder, text in rows
    }


def test_each_folder_includes_only_what_the_table_of_layers_allows():
    allowed = layers()
    assert set(allowed) == {dirname(name) for name in includes()}
    assert [
        f"{name} includes {other}"
        for name, others in includes().items()
        for other in others
        if dirname(other) not in allowed[dirname(name)]
    ] == []


def test_no_files_include_each_other_in_a_circle():
    assert len(list(TopologicalSorter(includes()).static_order())) > 100


def test_no_private_header_makes_a_folder_one_big_file():
    """A header that only its own folder includes declares the functions of two files at most."""
    function = r"^(?!static|typedef)(?:JX_SETTER\(|\w[^(\n]*?\b(?=jx_\w+\())(jx_\w+)"
    names = {path: set(re.findall(function, path.read_text(), re.M)) for path in SOURCES}
    graph = includes()
    public = {other for name in graph for other in graph[name] if dirname(other) != dirname(name)}
    files = {
        module(header): [
            path.name for path in header.parent.glob("*.c") if names[path] & names[header]
        ]
        for header in SOURCES
        if header.suffix == ".h" and module(header) not in public
    }
    assert any(files.values())
    assert {header: paths for header, paths in files.items() if len(paths) > 2} == {}


def test_no_two_types_have_the_same_name():
    definition = r"^(?:\} (Jx\w+);|struct (Jx\w+) \{)"
    places = {}
    for path in SOURCES:
        for names in re.findall(definition, path.read_text(), re.M):
            places.setdefault("".join(names), []).append(module(path))
    assert len(places) > 100
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}


def test_api_urls_stand_only_in_the_two_clients():
    url = r'"/(_ping|(containers|images|networks|volumes|exec)/|apis?/(v1|batch))'
    code = [path for path in SOURCES if path.suffix == ".c"]
    folders = {dirname(module(path)) for path in code if re.search(url, path.read_text())}
    assert folders == {"docker", "kube"}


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
