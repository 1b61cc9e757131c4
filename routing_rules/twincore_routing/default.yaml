# Twincore's routing table. The first rule that matches decides, and a request that matches no
# rule is refused. Check a change with `twincore rules lint FILE`, then propose it for review.
schema: 1

# How many people other than its author must approve the next table.
approvers: 1

# By default, card numbers and secrets are redacted, and other personal data becomes a token.
guard:
  actions: {}
  allow: []
  patterns: []

rules:
  - id: user-write
    description: What is written about a user stays in that user's memory.
    when: {operation: write, user: true}
    core: user
    retention_days: 90
    legal_basis: contract

  - id: published
    description: A document that the organisation has published keeps its names and contact details.
    when: {operation: write, user: false, kind: published}
    core: system
    keep: [PERSON, HANDLE, EMAIL_ADDRESS, PHONE_NUMBER, STREET_ADDRESS, IBAN_CODE]

  - id: system-write
    description: What is written with no user is shared knowledge.
    when: {operation: write, user: false}
    core: system

  - id: answer
    description: An answer draws on the user's memory and on shared knowledge.
    when: {operation: recall, user: true, intent: answer}
    core: both

  - id: user-recall
    when: {operation: recall, user: true}
    core: user

  - id: system-recall
    when: {operation: recall, user: false}
    core: system

examples:
  - request: {operation: write, user: true}
    rule: user-write
  - request: {operation: write, user: true, kind: published}
    rule: user-write
  - request: {operation: write, user: false, kind: published}
    rule: published
  - request: {operation: write, user: false}
    rule: system-write
  - request: {operation: recall, user: true, intent: answer}
    rule: answer
  - request: {operation: recall, user: true}
    rule: user-recall
  - request: {operation: recall, user: false, intent: answer}
    rule: system-recall
