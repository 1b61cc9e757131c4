# For the OpenAPI document: the routes by topic, each with an example of its request and the codes
# of its own errors. A route that stores also has the errors `of_storing`.
about: |
  Send an API key as `Authorization: Bearer KEY`. To try a route here, give one under **Authorize**.
  What you try is really carried out.

  Begin with `POST /v1/memories` and `POST /v1/recall`, which need a key with the role `agent`.
  Personal data is masked before it is stored, so answers hold tokens such as `<PERSON_1>`.

  Unknown fields are errors, and `null` means that a field is not given. Times are RFC 3339, and UTC
  if they have no zone. An error is an RFC 9457 problem with a stable `code`.

of_all: [unauthorized, key_expired, key_revoked, key_damaged, role_required, key_suspended, invalid, rate_limited,
         storage_failed, storage_damaged, ledger_tampered, stopping]
of_storing: [rule_refused, no_rule, pii_refused, restricted, no_consent, user_blocked, other_user, erased,
             merged, too_large, overloaded, guard_failed]
of_reading: &reading [rule_refused, no_rule, other_user, reveal_not_granted, no_consent]

topics:
  Memories:
    write:
      example: {user_id: u1, text: "I'm Mia Chen, vegetarian, on 415-555-0142"}
      errors: &writing [user_needed, idempotency_key_reused, idempotency_key_spent, path_taken]
    recall: {example: {user_id: u1, query: "What does she eat?"}, errors: *reading}
    messages:
      example:
        user_id: u1
        session_id: chat-1
        messages: [{role: user, content: I moved to Lisbon.}, {role: assistant, content: Noted!}]
    batch:
      example: {items: [{user_id: u1, text: I like rowing.}, {user_id: u2, text: I like chess.}]}
      errors: *writing
    list: {example: {user_id: u1, limit: 20}, errors: *reading}
    get: {example: {purpose: support}, errors: *reading}
    history: {example: {limit: 20}, errors: *reading}
    update: {example: {text: "I'm Mia Chen, vegan"}, errors: [not_an_editor, would_unmask]}
    delete: {errors: [not_an_editor, held]}
    delete-many: {example: {user_id: u1, session_id: chat-1}, errors: [not_an_editor, restricted, held]}
    users.merge: {example: {source: u2, target: u1}, errors: [other_user, user_blocked, request_open]}
    users.wake: {example: {user_id: u1}, errors: [rule_refused, no_rule, other_user]}
    route: {example: {operation: write, user_id: u1, text: Call 415-555-0142}, errors: [not_found, other_user, other_tenant]}
  Facts:
    facts.add: {example: {user_id: u1, relation: lives_in, value: Lisbon}}
    facts.list: {example: {user_id: u1, relation: lives_in}, errors: *reading}
    scenes.list: {example: {user_id: u1}, errors: *reading}
    profile: {example: {user_id: u1}, errors: *reading}
  Context:
    context: {example: {user_id: u1, query: Book me dinner, budget: 600}, errors: *reading}
    blocks.set:
      example: {user_id: u1, name: preferences, text: Prefers short answers.}
      errors: [block_full, too_many_blocks, no_single_match]
    blocks.list: {example: {user_id: u1}, errors: *reading}
    state.set:
      example: {user_id: u1, session_id: chat-1, variables: {guests: 2}}
      errors: [version_differs, workflow_undeclared, transition_undeclared, variable_undeclared,
               variable_frozen, no_snapshot]
    state.list: {example: {user_id: u1, session_id: chat-1}, errors: *reading}
    state.tasks: {example: {user_id: u1}, errors: *reading}
    steps.add: {example: {user_id: u1, session_id: chat-1, action: find_tables, output: 3 tables are free}}
    steps.list: {example: {user_id: u1, session_id: chat-1}, errors: *reading}
  Tokens:
    mask: {example: {user_id: u1, text: Write to mia@example.com}}
    unmask: {example: {user_id: u1, purpose: support, text: "Dear <PERSON_1>,"}, errors: *reading}
  Agent checkpoints:
    checkpoints.put: {example: {user_id: u1, items: [{path: [thread-1, step-1], data: "{}"}]}}
    checkpoints.list: {example: {user_id: u1, path: [thread-1]}, errors: *reading}
    checkpoints.delete: {example: {user_id: u1, path: [thread-1]}, errors: [held]}
  People's requests:
    requests.create:
      example: {type: access, user_id: u1, reference: DSR-114, defer: true}
      errors: [erasure_waits]
    requests.list: {example: {status: pending}}
    requests.get: {}
    requests.amend: {example: {note: Identity confirmed by phone.}, errors: [request_closed, settled]}
    requests.extend: {example: {reason: The request is complex.}, errors: [request_closed, overdue, already_extended]}
    requests.complete: {errors: [request_closed, erasure_waits]}
    requests.package: {example: {language: en}, errors: [no_export]}
    requests.letter: {example: {language: en, to: Ms Chen}}
    requests.refuse: {example: {reason: The sender could not be identified.}, errors: [request_closed]}
    subjects.find: {example: {user_id: u1}, errors: [unknown_user]}
    subjects.search: {example: {value: 415-555-0142, mentions: true}}
    subjects.elsewhere: {example: {user_id: u1}, errors: [unknown_user, reveal_not_granted]}
    subjects.erase-value:
      example: {value: Priya Nair, subjects: [5f0c6e1a9b7d4c3e8a2f1d0b6c9e7a45]}
      errors: [unknown_subject]
    holds.place: {example: {user_id: u1, reason: A refund is in dispute.}, errors: [unknown_user]}
    holds.release: {}
    controller.set: {example: {name: Example Travel Ltd, contact: privacy@example.com}}
    controller.get: {}
  Audit:
    audit.search: {example: {user_id: u1, newest_first: true, limit: 20}, errors: [ambiguous_id]}
    audit.export: {example: {user_id: u1}, errors: [ambiguous_id, bundle_too_large]}
    audit.report: {example: {since: "2025-01-01T00:00:00Z"}}
    audit.record: {example: {since: "2025-01-01T00:00:00Z", language: en}}
    audit.exposure: {example: {actor: support-bot, since: "2025-01-01T00:00:00Z"}, errors: [unknown_actor]}
    audit.checkpoint: {}
    audit.key: {}
    audit.keys: {}
    audit.leaves: {example: {start: 0, limit: 100}}
    audit.inclusion: {example: {index: 0}}
    audit.consistency: {example: {old: 1}}
  Rules:
    rules.active: {}
    rules.history: {}
    rules.propose:
      example:
        reason: Keep less.
        table: |
          schema: 1
          rules:
            - id: keep
              when: {operation: write, user: true}
              core: user
              retention_days: 30
              legal_basis: contract
            - id: read
              when: {operation: recall, user: true}
              core: user
      errors: [invalid_table, no_change, table_changed]
    rules.proposals: {errors: [other_tenant]}
    rules.proposal: {errors: [other_tenant]}
    rules.approve:
      example: {comment: Matches the privacy notice.}
      errors: [own_proposal, already_approved, digest_mismatch, proposal_outdated, proposal_rejected, proposal_activated]
    rules.activate: {errors: [not_approved, proposal_outdated, proposal_rejected, proposal_activated]}
    rules.reject: {example: {comment: Too short.}, errors: [proposal_outdated, proposal_rejected, proposal_activated]}
    rules.rollback: {example: {version: 1, reason: The change was a mistake.}, errors: [not_found, no_change]}
  Keys:
    keys.create: {example: {name: support-bot, roles: [agent]}, errors: [other_tenant]}
    keys.list: {}
    keys.restore: {errors: [key_not_suspended]}
    keys.rotate: {errors: [other_tenant]}
    keys.revoke: {}
  Upkeep:
    upkeep.fsck: {example: {repair: false}}
    upkeep.vacuum: {example: {trust_clock: false}}
    upkeep.publish: {}
    upkeep.rotate-signing-key: {}
    upkeep.rotate-master-key: {}
    upkeep.backup: {example: {data: /backup/data, keys: /backup/keys}}
    upkeep.reindex: {example: {}}

errors:
  401:
    unauthorized: The key is missing or not known.
    key_expired: The key has expired.
    key_revoked: The key was revoked or rotated.
    key_damaged: The key's stored record was edited.
  403:
    role_required: The key lacks the role.
    read_only: The key is read-only.
    key_suspended: The key was suspended after repeated forbidden requests.
    other_user: The key is bound to another user.
    other_tenant: This is for the default tenant.
    reveal_not_granted: The key may not reveal.
    user_needed: A turn of a conversation needs `user_id`.
    rule_refused: A rule of the table refuses it.
    no_rule: No rule of the table matches it.
    pii_refused: It holds a type that the guard refuses.
    restricted: The user's data is restricted.
    no_consent: The user has withdrawn consent for this purpose.
    user_blocked: The user was erased and asked to be blocked.
    not_an_editor: The memory is limited to other editors.
    own_proposal: A proposal needs someone other than its author.
  404:
    not_found: Nothing with this id is within the key's scope.
    unknown_user: No data is stored for this user id.
    unknown_subject: An id is not a subject's.
    unknown_actor: No key has had this name.
  409:
    idempotency_key_reused: The key was used with other content.
    idempotency_key_spent: Its memory has been removed, or has lost a value.
    path_taken: Another memory is at this path.
    erased: The user was erased while the write was under way.
    merged: The user was merged into another while the write was under way.
    held: The user's data is under a legal hold.
    would_unmask: The edit would store in clear a value that was masked.
    request_open: The source has a request that is still open.
    too_many_blocks: The user has as many blocks as are allowed.
    no_single_match: '`replace` does not occur exactly once.'
    version_differs: The task is not at `if_version`.
    workflow_undeclared: The table declares no such workflow.
    transition_undeclared: The workflow does not allow this move.
    variable_undeclared: The workflow has no such variable.
    variable_frozen: The variable may not be written in this state.
    no_snapshot: There is no such earlier snapshot.
    erasure_waits: An erasure waits for a hold, so the data stays restricted.
    request_closed: The request is closed.
    settled: Only a pending request can be given to another user.
    overdue: An overdue request cannot be extended.
    already_extended: A request can be extended once.
    no_export: The request has no export.
    no_change: This is the table that is in force.
    table_changed: The version in `against` is no longer in force.
    already_approved: This person has already approved it.
    digest_mismatch: The proposal is not as the approval says.
    not_approved: It needs more approvals.
    proposal_outdated: Another table has been activated since it was proposed.
    proposal_rejected: It was rejected.
    proposal_activated: It is already activated.
    key_not_suspended: The key is not suspended.
  413:
    too_large: The body is over the limit.
  422:
    invalid: A field is not valid. `detail` names it.
    block_full: The block would be longer than its limit.
    invalid_table: The table does not pass lint.
    ambiguous_id: Several ids begin like the one given.
    bundle_too_large: There are too many entries. Choose a shorter period.
  429:
    rate_limited: The key has used up its rate. Wait for `Retry-After`.
    overloaded: The queues are full, or no database connection is free. Wait for `Retry-After`.
  503:
    guard_failed: The guard could not run, so nothing was stored.
    storage_failed: A database is not working. Retry a write with its idempotency key.
    storage_damaged: A database's file is damaged.
    ledger_tampered: Stored data failed a check.
    stopping: The server is stopping, and did not carry it out.
