import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("package", "allowed"),
    [("pipeline", set()), ("client", set()), ("trainer", {"pipeline"}), ("daemon", {"pipeline", "client"})],
)
def test_imports_point_one_way(package, allowed):
    sources = "".join(path.read_text() for path in (ROOT / package).rglob("*.py"))
    assert set(re.findall(r"^\s*(?:from|import) textond\.(\w+)", sources, re.MULTILINE)) == allowed | {
        package
    }
