# What each field means, for the OpenAPI document. A field's own `description` comes first, then its
# entry under the name of its model, and then its entry under `any`.
any:
  id: Its id.
  items: The things listed.
  next: Send it as `cursor` for the next page. Null on the last.
  cursor: The `next` of the page before.
  limit: The most items to give.
  user_id: Whose it is, as an exact string of your own. A key that is bound to a user need not give it.
  subject: The random id by which the ledger knows a user.
  session_id: Your id for the conversation.
  purpose: Why the data is used, such as `support`. Rules match it, and a user can withdraw consent for it.
  intent: What the request is for. Rules match it, and under the shipped table `answer` searches both cores.
  kind: What sort of memory it is. Rules match it. By default `message` with a user, and `knowledge` without.
  reveal: Give real values in place of tokens. It needs the key's grant and a `purpose`, and is logged.
  text: The text, as it is after masking.
  query: What to look for, in plain words. It is masked like any other text.
  speaker: Who said it, such as `user`, `assistant` or a name.
  source: Where it came from, for citing.
  metadata: Your own JSON, for filters. Its keys and values are masked.
  filters: 'Conditions on metadata, such as `{"floor": {"gte": 4}}`. The operators are eq, ne, in, gt, gte, lt and lte.'
  path: Your own address for a memory, as 1 to 16 strings. In a list or a recall it is a prefix.
  since: Only from this time on.
  until: Only before this time.
  occurred_at: When it was said or happened. By default, when it was written.
  created_at: When it was made.
  expires_at: When it expires. Null if it does not.
  ttl_seconds: Let it expire after this long, or at the rule's retention if that comes first.
  idempotency_key: A repeat with the same key gives the first answer, and stores nothing.
  importance: From 0 to 1. Under a rule with decay, an important memory fades more slowly, and a rule may keep it warm.
  pinned: It does not fade. It still expires.
  anchor: It stays in a context when older turns are dropped.
  readers: If there are any, only keys with one of these roles, and officers, may read it.
  editors: If there are any, only keys with one of these roles, and officers, may change it.
  bind_tokens: Tokens in the input, such as `<PERSON_1>`, stand for this user's values.
  min_score: Leave out results that score less.
  explain: Also give the signals behind each score.
  core: '`user` or `system`.'
  rule: The id of the rule that decided.
  version: Counts from 1, and rises with each change.
  findings: What the guard masked, and where.
  indexed: False while recall may still lack it. It is durable either way.
  degraded: A core was down, behind or late, so the answer may be partial.
  task: The name of a task within the conversation.
  workflow: The id of a workflow that the table declares.
  memory_id: A memory's id.
  memories: How many memories.
  reason: Why.
  comment: Your comment. Personal data in it is masked for good.
  time: When.
  language: The language to write it in.
  reference: Your own case number.
  contact: The address that the request came from.
  note: A note to add to the request.
  received_at: When the request reached you. The deadline counts from it.
  special_categories: The special categories of GDPR Article 9 or 10 that it may touch on.
  revealed_types: The types of the values that were read in clear.
  apply_to_stored: Whether the table's retention also reaches what is already stored.
  digest: The SHA-256 of the table's text.
  table: The routing table, in YAML.
  index: The entry's position in the ledger, from 0.
  leaf: The entry's header as it is hashed, in Base64.
  proof: The hashes of an RFC 6962 proof, in Base64.
  log: Which of the three logs, of `operation`, `semantic` and `compliance`.
  action: What was done, such as `write`, `recall` or `erase`.
  actor: Who did it, by random id. An officer may search by a key's or a person's name.
  tenant: The tenant's name. By default, the caller's own.
  relation: What the fact is about, such as `lives_in`.
  valid_from: When it became true.
  valid_to: When it stopped being true.
  confidence: From 0 to 1.
  origin: How it came to be known.
  sources: The ids of the memories that it rests on.
  idle_seconds: The task ends once no agent has used it for this long.

Write RouteQuestion Update:
  text: The text to store. It is masked first.
Write Recall Listing RouteQuestion:
  user_id: Whose memory it is, as an exact string of your own. Without it the request is for system memory, unless the key is bound to a user.
Batch:
  items: The writes. All are stored, or none.
Written:
  id: The memory's id. Null if the rule skipped the text as chatter.
  audit: The indexes of its ledger entries.
  repeated: The idempotency key was known, so nothing new was stored.
Finding:
  field: The input field that it is in.
  start: Where it starts, in code points.
  end: Where it ends, in code points.
  type: Such as `PERSON` or `PHONE_NUMBER`.
Memory Hit MemoryVersion:
  text: The text. It is masked, unless the request asked to `reveal`.
  stored_at: When this version was written.
  score: From 0 to 1. It orders results, and is not a probability.
  passage: The part that matched best.
  explain: With `explain`, the signals behind the score.
  outdated: The relations of the facts in it that have since been replaced or ended.
Passage:
  text: The part of the hit's text.
  start: Where it starts in the hit's text, in code points.
  end: Where it ends.
  heading: The headings that it stands under.
RouteQuestion:
  operation: Which to try. A write needs `text`, and a recall `query`.
  roles: For reviewers and officers. Try it as a key with these roles.
  proposal: For reviewers and officers. Decide with this proposal's table.
Routed:
  core: Where it would go. Null for a refusal.
  table: The digest of the table that decided.
  reason: The decision, in words.
  retention_days: The rule's retention, which `ttl_seconds` can shorten. Null for no limit, or if it would not be stored.
  legal_basis: The rule's basis under GDPR Article 6(1).
  kept: By type, how many values would stay in clear.
  uncovered_language: The code of its language, if the guard does not cover that.
  skipped: It would be dropped as chatter.
  refusal: The `code` of the error that the real request would get.
  refused_types: The types in it that the guard refuses.
Messages:
  messages: A chat's messages. Send the whole history each time, and only the new ones are stored.
Message MessagePart:
  role: Only what the user and the assistant said is stored.
  content: Text, or a list of parts.
  id: The message's own id, if it has one.
  type: Only text parts are stored.
  text: The part's text.
Deleted:
  deleted: How many memories went.
Merge Merged:
  source: The user id to give up, such as a visitor's.
  target: The user id that takes over its memory.
  records: How many facts, blocks, states and steps.

Woken:
  ready: False if the deadline came first. Waking then goes on.

NewFact Fact FactQuestion:
  subject: Whom the fact is about. `user` is the user.
  value: Such as `Lisbon`.
  single: Whether a new value of this relation replaces the old one.
  confirmed_at: When it was last said.
  scenes: The ids of the scenes in which it was said.
  doubted: Something said since makes a change likely.
  entity: Only facts about this subject or value.
  hops: With 2, also the facts about the entity's neighbours.
  as_of: What was true at this time.
  history: Also what is no longer true.
  stale_days: Only facts that have not been confirmed for this many days.
Scene:
  started_at: When its first message was said.
  ended_at: When its last message was said.
  summary: What it was about.
  facts: The ids of the facts that were stated in it.
Profile:
  text: What is true now, a line for each subject and relation.
  facts: The facts behind the text.

BlockEdit Block:
  name: The block's name, such as `preferences`.
  text: The block's text, or with `append` or `replace` the new part.
  append: Add `text` as a line.
  replace: Put `text` in place of this, which must occur once.
  limit: The most characters that the block may hold.
NewStep Step Steps:
  output: A tool's whole output.
  action: What the step did, such as the tool's name.
  status: How the step stands.
  result: Its outcome, in a line.
  replaces: The id of an earlier step that this one supersedes.
  summary: Keep this in the prompt in place of the output.
  map: The task's steps as a Mermaid diagram.
ContextQuestion Context Citation:
  budget: The most tokens that the text may take.
  text: Ready to put in a prompt.
  tokens: An estimate of its length.
  compression: How much was shortened to fit.
  citations: What each labelled line rests on.
  omitted: By section, how much there was no room for.
  label: As it stands in the text.
  kind: What sort of record it is.
  ids: The records behind the line.
StateChange StateListing Snapshot Task:
  variables: The task's variables. In a change, null removes one.
  inherit: Begin with the variables of the conversation's previous task.
  to: The state to move to.
  back_to: A state or a version to go back to, with its variables.
  if_version: Refuse unless the task is at this version. 0 means that it must be new.
  in_state: Only snapshots in this state.
  taken_at: When this change was made.
  inherited_from: The id of the state that it began from.
  previous: The version before it.
  restored_from: The version that it went back to.
  state: Where it is in its workflow.
  moves: The states that it may move to.
  back: The states that it may go back to.
  writable: The variables that may be written in this state.
NewCheckpoint NewCheckpoints Checkpoint CheckpointListing CheckpointRemoval:
  items: The checkpoints. All are stored, or none.
  path: Your own address for it. In a list or a deletion it is a prefix.
  data: Any text. It is sealed whole, and is not masked.
  overwrite: With false, one that is already at the path stays.
Mask Unmask MaskResult UnmaskResult:
  text: A text. Give this or `value`.
  value: Any JSON. Give this or `text`.
  unfilled: The tokens that were left as they were.

Search BundleSelection Entry:
  user_id: For officers. Only this user's entries.
  tenant: The tenant's random id. An auditor may search by its name too.
  hide_reviews: Leave out reads of the trail, and the caller's own reads of masked data.
  newest_first: Begin with the latest entry.
  checkpoints: Signed checkpoints that the bundle should prove that it extends.
  actor_name: Their name, for an officer of the entry's tenant.
  ref: The id of the request, proposal, hold or key that it is about.
  table: The digest of the table that was in force.
  body: Its content, for an officer of the entry's tenant, unless that has been destroyed.
  destroyed_by: The index of the deletion, expiry or erasure that destroyed its content.
  damaged: Its content is missing, and no entry accounts for that.
LeafRange:
  start: The index of the first entry.
InclusionQuestion Inclusion:
  size: The size of the tree to prove it in. By default, the present one.
ConsistencyQuestion Consistency:
  old: The earlier size of the tree.
  new: The later size. By default, the present one.
Report:
  actions: By action, how many.
  cores: By core, how many writes and reads.
  agents: By name and action, how many.
  purposes: By purpose, how many operations.
  masked: By type, how many values were masked.
  special_categories: By special category, how many writes.
  legal_bases: By legal basis, how many writes.
  retention_days: By retention, how many writes.
  upstreams: By model provider, how many requests were sent.
  revealed: By type, how many reads gave values in clear.
  uses: By purpose, how many requests the table routed.
  rules: By rule, how many writes.
  kept: By type, how many values stayed in clear.
  erased_entries: How many operations were for users since erased. Their details are not counted.
  requests: By type, how many were answered on time, were late, or are open.
Exposure ExposedTotal:
  total: The numbers for a notification.
  people: How many users' data was read.
  people_revealed: How many of them had values read in clear.

NewRequest Amendment SubjectRequest RequestSearch Receipt RequestNote:
  user_id: Whose request it is.
  type: Which right the person is using.
  status: How the request stands.
  query: Words to find in a request's id, user id, contact, reference, notes or reasons.
  defer: Only register it, and carry it out later.
  block: On erasure, also stop this user id from being stored again.
  purpose: The purpose for which consent is withdrawn or given.
  memory_id: The memory to rectify.
  text: For a rectification, the corrected text. In a note, the note.
  due_at: The legal deadline.
  closed_at: When it was answered or refused.
  extension_reason: Why the deadline was extended.
  refusal_reason: Why it was refused.
  receipt: The outcome of an erasure.
  export: All that is held about the user, for an access or portability request.
  notes: The officers' notes.
  by: Who wrote it.
  closed_by_erasure: Its user was erased before it was answered.
  warnings: What the officer should know before going on.
  subjects: The users from whose memories it erases a value.
  request: The request's id.
  completed_at: When the erasure was complete.
  removed: What was destroyed, by store.
  remains: What stays, and why.
  proof: The signature and the ledger's proofs, which verify offline.
User NewHold Hold SubjectSummary ElsewhereQuestion ExposedUser:
  user_id: The user's id.
  placed_at: When the hold began.
  restricted: Whether their data is restricted.
  withdrawn_purposes: The purposes for which they have withdrawn consent.
  holds: The legal holds in place.
  awaits_erasure: An erasure waits for a hold's release.
  open_requests: Their requests that are not yet answered.
ValueErasure Holder SharedValue:
  value: The email address, phone number or name to destroy.
  subjects: The `subject` of each user, from a search, whose memories should lose it.
  mentions: With `mentions`, the newest places where it stands.
  token: What stands for it in the user's memories.
  type: Such as `PERSON` or `PHONE_NUMBER`.
NewController Controller:
  name: The organisation's legal name.
  address: Its postal address.
  contact: Where people write about their data.
  data_protection_officer: Their name and contact details.
  representative: Its representative or joint controller.
  authority: The supervisory authority.
  purposes: For each purpose, what it means in plain words.
  data_subjects: Whose data it keeps.
  recipients: Who else receives data.
  transfers: Transfers to other countries, and their safeguards.
  automated_decisions: Decisions that are made without a person.
  security: Its organisational security measures.
LetterQuestion Paper:
  to: The name to greet. It is not stored.
  html: One file that loads nothing, and prints well.
  missing: The controller's fields that it needs and lacks.

NewProposal Rollback Approval Proposal Rules Review Change Impact Move StoredImpact:
  reason: Why the table should change. Personal data in it is masked for good.
  against: The version of the table that the proposal changes. A new one is refused unless that is in force.
  version: The table's version, from 1.
  status: How the review stands.
  author: Who proposed it. Null for the shipped table.
  proposed_at: When it was proposed.
  activated_at: When it came into force.
  activated_by: Who put it in force.
  approved_by: Whose approvals counted.
  proposal: The id of the proposal that it came from.
  diff: What it changes.
  text: One change, in words.
  weakens: It may weaken privacy.
  warnings: What lint warns of.
  impact: What it would have done to recent requests.
  requests: How many recent requests were replayed.
  changed: How many would have had another rule or core.
  unknown: For how many the text would decide, which is not replayed.
  moves: Where the changed ones would go.
  before: Where they went.
  after: Where they would go.
  count: How many.
  limits: What the replay cannot tell.
  stored: With `apply_to_stored`, what would expire.
  counted_at: When these were counted.
  approvals_needed: How many people other than its author must approve it.
  reviews: The approvals that count, and any rejection.
  lapsed: Approvals that do not count, since their key was revoked or their person already counts.
  reviewer: Their name.
  approved: False for a rejection.
Approval:
  digest: Refuse unless the proposed table has this digest.
  apply_to_stored: Refuse unless the proposal has this value.

NewKey Key:
  key: The secret. It is given only when the key is made.
  name: Whose key it is. The ledger records what it does under this name.
  roles: At least one of agent, curator, officer, auditor, reviewer and admin. Others are labels of your own.
  reveal: It may ask for real values in place of tokens.
  read_only: It changes nothing.
  user_id: Bind an agent's key to this user.
  subject: The user that it is bound to, by random id.
  ttl_seconds: Let it expire after this long.
  rate_per_minute: Its own rate limit.
  status: Only an `active` key works.
  last_used_at: When it was last accepted. Null if no use is recorded.
Fsck Checked Fault Vacuum Backup Reindex Done:
  repair: Also mend what can be mended from the ledger.
  lost_keys: With `repair`, give up the data whose keys are lost. Only the operator may.
  faults: What is wrong. Empty if all agrees.
  store: Where it is.
  problem: What it is.
  repaired: Whether it was mended.
  trust_clock: Confirm that the server's clock is right after a jump, so that expiry goes on.
  data: A folder for the ledger's copy.
  keys: Another folder, for the key store's copy.
  embedder: The model to embed with.
  message: What was done.
Problem:
  type: Always `about:blank`.
  title: The name of the HTTP status.
  status: The HTTP status.
  detail: The cause, for people.
  code: The cause, for programs. It does not change.
