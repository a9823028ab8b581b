import re
from collections import Counter

import pytest
from engines import ROOT

import cmsql
from cmsql.generate import generated


@pytest.mark.parametrize(("path", "text"), generated().items(), ids=lambda value: value[:20])
def test_generated_file_is_fresh(path, text):
    assert (ROOT / path).read_text("utf-8") == text, "Run: python -m cmsql.generate"


def test_no_macro_is_defined_twice():
    """The later one would silently replace the other."""
    defined = Counter(
        (re.search(r"MACRO (\w+)", statement)[1], " AS TABLE" in statement)
        for statement in re.findall(r"^CREATE .*?;$", cmsql.sql(), re.MULTILINE | re.DOTALL)
    )
    assert [name for (name, _), times in defined.items() if times > 1] == []
