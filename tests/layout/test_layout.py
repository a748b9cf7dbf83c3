"""The tree is as docs/architecture.md draws it, and includes only point up that drawing. `make lint` runs this."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOPS = ("core", "models", "inference", "train")
SOURCES = [path.relative_to(ROOT) for top in TOPS for path in (ROOT / top).rglob("*") if path.suffix in (".cpp", ".h")]


def drawn_folders():
    """Each folder in the drawing, in its order."""
    folders, parents = [], []
    for indent, name in re.findall(r"^( *)(\w+)/ ", (ROOT / "docs/architecture.md").read_text(), re.M):
        parents[len(indent) // 2 :] = [name]
        folders.append(Path(*parents))
    return [folder for folder in folders if folder.parts[0] in TOPS]


def test_the_drawing_has_every_folder_of_sources_and_no_other():
    assert set(drawn_folders()) == {path.parent for path in SOURCES} | {Path(top) for top in TOPS}


def test_no_folder_is_crowded():
    assert not [folder for folder, files in Counter(path.parent for path in SOURCES).items() if files > 20]


def test_includes_follow_the_layers():
    layers = [folder.parts for folder in drawn_folders() if folder.parts[0] == "train" and len(folder.parts) == 2]

    def height(path):
        return layers.index(path.parts[:2]) if path.parts[0] == "train" else TOPS.index(path.parts[0]) - len(TOPS)

    for source in SOURCES:
        for header in map(Path, re.findall(r"#include <lvzoo/(.+)>", (ROOT / source).read_text())):
            assert header in SOURCES and height(header) <= height(source), f"{source} includes {header}"
