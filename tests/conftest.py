import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_sessionstart():
    # A shell's background job ignores SIGINT and so would its children, which hangs the tests of Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
