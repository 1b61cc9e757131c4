"""What a thief of the files could find of one subject."""

import json
from dataclasses import dataclass

from support import core_files


def files_with(root, needle):
    """Every file under `root` that holds these bytes, as they are or once decoded."""
    assert any(root.rglob("*.db")), "there is no database here to search"
    return [path.relative_to(root) for path in core_files._files_with(root, [needle])]


def holds_text(site, text):
    """Whether any file of the deployment holds it, those of its servers included."""
    databases, cores = [site.settings.data], []
    if site.settings.server:
        databases, cores = site.cluster.folders_of(site.settings.server)
    tenant = site.service.operator().tenant
    assert all(core_files.files_with_text(one, tenant) for one in databases), "nothing to search"
    forms = (text.encode(), text.encode("utf-16-le"), json.dumps(text)[1:-1].encode())
    return any(core_files._files_with(root, forms) for root in (site.folder, *databases, *cores))


@dataclass
class Traces:
    """Byte strings and vectors that belong to a subject, by the kind of thing that they are."""

    needles: dict[str, list[bytes]]
    vectors: set[tuple[float, ...]]

    @classmethod
    def of(cls, site, user_id, vectors):
        subject = site.store.keys.find_subject(site.service.operator().tenant, user_id).id

        def column(query, database="ledger"):
            values = [value for (value,) in site.sql(query, subject, database=database)]
            # A long row is split across pages, so its opening bytes stand for it.
            return [(value.encode() if isinstance(value, str) else value)[:48] for value in values]

        with site.store.ledger.read() as connection:
            trail = list(site.store.entries(connection, subject=subject))
        needles = {
            "bodies": [entry.sealed[:48] for entry in trail if entry.sealed],
            "wrapped key": column("SELECT wrapped FROM subjects WHERE id=?", "keys"),
            "id hash": column("SELECT lookup FROM subjects WHERE id=?", "keys"),
            "vault": column("SELECT sealed FROM vault WHERE subject=?", "keys"),
            "user id": column("SELECT user_id FROM subjects WHERE id=?", "keys"),
            "value index": column(
                "SELECT hash FROM value_index GROUP BY hash"
                " HAVING count(DISTINCT subject) = 1 AND min(subject) = ?",
                "keys",
            ),
            "idempotency": column("SELECT key FROM idempotency WHERE owner=?"),
        }
        return cls(needles, vectors)

    def counts(self):
        return {
            **{kind: len(all_) for kind, all_ in self.needles.items()},
            "vectors": len(self.vectors),
        }

    def found_in(self, site):
        """How many of each kind are in any file: the data, the journal or the keys."""
        # Most of a core's files are zeros, of which a match needs no more than its own length.
        longest = 4 * site.service.index.encoder.dimension
        zeros, parts = bytes(longest), core_files.all_contents(site.folder)
        contents = {zeros + part.strip(b"\0") + zeros for part in parts}

        def is_there(*forms):
            return any(form in content for form in forms for content in contents)

        found = {kind: sum(map(is_there, needles)) for kind, needles in self.needles.items()}
        vectors = (is_there(*core_files.forms_of(vector)) for vector in self.vectors)
        return {**found, "vectors": sum(vectors)}


def vectors_in(site):
    assert not site.settings.server, "only an embedded core's files can be decoded"
    site.run_jobs()  # flushes the cores
    return core_files.stored_vectors(site.settings.data, site.service.index.encoder.dimension)
