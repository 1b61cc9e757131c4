import pytest

import twincore_encoders
from twincore_guard import Content, Guard, Policy, TokenBook


@pytest.fixture(scope="session")
def make_guard():
    def make(recognizers=(), **policy):
        return Guard(
            twincore_encoders.load(twincore_encoders.GUARD_MODEL), Policy(**policy), recognizers
        )

    return make


@pytest.fixture(scope="session")
def guard(make_guard):
    return make_guard()


@pytest.fixture
def book():
    return TokenBook()


@pytest.fixture
def write(guard, book):
    """Mask as a write by one user does."""

    def write(text="", guard=guard, book=book, **fields):
        (scan,) = guard.scan([Content(text, **fields)])
        return guard.mask(scan, book, allocate=True)

    return write


@pytest.fixture
def query(guard, book):
    def query(text="", book=book, **fields):
        (scan,) = guard.scan([Content(text, **fields)])
        return guard.mask(scan, book, allocate=False)

    return query
