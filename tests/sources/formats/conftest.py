import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For a property test, whose examples cannot each have their own."""
    return tmp_path_factory.mktemp("formats")
