from uuid import uuid4

import pytest


class User:
    """One user's memories, written and recalled through the library. Results are positions."""

    def __init__(self, memory):
        self.memory, self.id, self.written = memory, uuid4().hex, []

    def write(self, *items, **shared):
        items = [{"text": item} if isinstance(item, str) else item for item in items]
        batch = [{"user_id": self.id, **shared, **item} for item in items]
        self.written += [one.id for one in self.memory.remember_many(batch)]

    def hits(self, query, **options):
        return self.memory.recall(query, user_id=self.id, **options).items

    def ranks(self, query, **options):
        return [self.written.index(hit.id) for hit in self.hits(query, **options)]


@pytest.fixture(scope="package")
def shared_site(deploy, tmp_path_factory):
    """Its clock stands at noon on Friday, 31 January 2025."""
    with deploy(tmp_path_factory.mktemp("ranking")) as deployment:
        yield deployment


@pytest.fixture
def user(shared_site):
    return User(shared_site.memory)


@pytest.fixture
def other(shared_site):
    return User(shared_site.memory)
