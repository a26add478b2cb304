import signal

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    # A shell's background job ignores SIGINT and so would its children, which hangs the tests of Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
