"""`make figures` runs these. Each is a ratio within one run, and writes its table into docs/figures.md."""

import re
from pathlib import Path

import pytest

FIGURES = Path(__file__).parents[2] / "docs/figures.md"


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture
def figure(request):
    """The table goes between the page's marks for this benchmark."""

    def write(header, *rows):
        name = request.node.name.removeprefix("test_")
        lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
        table = "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
        print(f"\n{table}")
        marked = f"<!-- {name} -->\n{table}\n<!-- end -->"
        text, count = re.subn(rf"(?s)<!-- {name} -->.*?<!-- end -->", lambda _: marked, FIGURES.read_text())
        assert count == 1, f"{FIGURES} has no mark for {name}"
        FIGURES.write_text(text)

    return write
