"""Fails if a link in the manual leads to no file, or to no heading."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


broken = []
for page in (page for pattern in ("*.md", "docs/*.md", "bench/*.md", "weights/*.md") for page in ROOT.glob(pattern)):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor} leads nowhere")
sys.exit("\n".join(broken) or 0)
