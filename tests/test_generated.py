import pytest
from engines import ROOT

from cmsql.generate import generated


@pytest.mark.parametrize(("path", "text"), generated().items(), ids=lambda value: value[:20])
def test_generated_file_is_fresh(path, text):
    assert (ROOT / path).read_text("utf-8") == text, "Run: python -m cmsql.generate"
