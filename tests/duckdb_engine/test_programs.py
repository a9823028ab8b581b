"""The programs that compute metric columns in SQL."""

from collections import Counter

from cmsql.duckdb_engine.compare_macros import compare_programs
from cmsql.duckdb_engine.programs import programs


def test_no_program_hides_another_of_its_name():
    times = Counter(name for name, _ in (*programs(), *compare_programs()))
    assert [name for name, count in times.items() if count > 1] == []
