-- A table with `data` holds one API message a row; its other columns are copies, for queries.
-- `seq` orders rows by creation, and `revision` is that of a row's last change.

CREATE TABLE history (
    database_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    -- Deletions up to here are forgotten, so an older cursor cannot catch up.
    horizon INTEGER NOT NULL
);
INSERT INTO history VALUES (lower(hex(randomblob(8))), 0, 0);

CREATE TABLE deletions (
    revision INTEGER PRIMARY KEY,
    topic INTEGER NOT NULL,
    id TEXT NOT NULL,
    time REAL NOT NULL
);

-- The audit log: every request that changed something, and every node event but text and bodies.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    actor TEXT NOT NULL,
    -- The name of the message in `data`.
    kind TEXT NOT NULL,
    -- What the timeline calls its kind.
    topic TEXT NOT NULL,
    project_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX events_by_session ON events (session_id, seq);
CREATE INDEX events_by_topic ON events (topic, seq);
CREATE INDEX events_by_actor ON events (actor, seq) WHERE topic != 'trace';

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    fingerprint BLOB NOT NULL,
    session_id TEXT,
    -- NULL once its session is deleted.
    response BLOB,
    time REAL NOT NULL
);
CREATE INDEX requests_by_session ON requests (session_id);

CREATE TABLE tokens (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    secret_hash TEXT UNIQUE,
    data BLOB NOT NULL
);

CREATE TABLE login_codes (
    id TEXT PRIMARY KEY,
    code_hash TEXT NOT NULL UNIQUE,
    role INTEGER NOT NULL,
    expire_time REAL NOT NULL,
    -- Both are set by the exchange that used it.
    request_id TEXT,
    token_id TEXT
);

CREATE TABLE hosts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    local INTEGER NOT NULL,
    online INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    -- A JSON list.
    labels TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE UNIQUE INDEX hosts_by_name ON hosts (name) WHERE NOT removed;

-- Kept for a while past their expiry, so that a refusal can say what became of one.
CREATE TABLE join_codes (
    code_hash TEXT PRIMARY KEY,
    host_id TEXT NOT NULL REFERENCES hosts (id),
    expire_time REAL NOT NULL,
    revoked INTEGER NOT NULL DEFAULT 0,
    -- Of the exchange that used it.
    request_id TEXT
);

-- One NetworkSettings.
CREATE TABLE network (data BLOB NOT NULL);
INSERT INTO network VALUES (x'');

CREATE TABLE spools (
    host_id TEXT NOT NULL REFERENCES hosts (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    committed INTEGER NOT NULL,
    PRIMARY KEY (host_id, id)
) WITHOUT ROWID;

CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    host_id TEXT NOT NULL REFERENCES hosts (id) ON DELETE CASCADE,
    -- Not a reference: the command that stops a deleted session's harness outlives the session.
    session_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- Its host has been online since it was stored, so the node may have it.
    offered INTEGER NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE harness_definitions (
    name TEXT PRIMARY KEY,
    data BLOB NOT NULL
);

CREATE TABLE harnesses (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    host_id TEXT NOT NULL REFERENCES hosts (id),
    name TEXT NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE projects (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    origin TEXT NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE checkouts (
    host_id TEXT NOT NULL REFERENCES hosts (id),
    path TEXT NOT NULL,
    project_id TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    PRIMARY KEY (host_id, path)
) WITHOUT ROWID;

CREATE TABLE sessions (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    host_id TEXT NOT NULL REFERENCES hosts (id),
    project_id TEXT NOT NULL REFERENCES projects (id),
    harness TEXT NOT NULL,
    task_id TEXT NOT NULL,
    parent_id TEXT NOT NULL,
    native_id TEXT NOT NULL,
    -- A budget holds its queue.
    held INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    -- Its node is at work on it, so a restart of that node concerns it.
    live INTEGER NOT NULL,
    activity_time REAL NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX sessions_by_revision ON sessions (revision);
CREATE INDEX sessions_by_project ON sessions (project_id, seq);
CREATE INDEX sessions_by_parent ON sessions (parent_id);
CREATE INDEX live_sessions ON sessions (host_id) WHERE live;

-- Every id that a harness has had for a session. Some give a conversation a new one as it goes on.
CREATE TABLE native_ids (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    native_id TEXT NOT NULL,
    PRIMARY KEY (session_id, native_id)
) WITHOUT ROWID;
CREATE INDEX sessions_by_native_id ON native_ids (native_id);

CREATE TRIGGER note_first_native_id AFTER INSERT ON sessions WHEN NEW.native_id != ''
BEGIN
    INSERT INTO native_ids VALUES (NEW.id, NEW.native_id);
END;

CREATE TRIGGER note_new_native_id AFTER UPDATE OF native_id ON sessions
WHEN NEW.native_id != '' AND NOT EXISTS (SELECT 1 FROM native_ids WHERE session_id = NEW.id AND native_id = NEW.native_id)
BEGIN
    INSERT INTO native_ids VALUES (NEW.id, NEW.native_id);
END;

-- Forks that their harness is to copy from `native_id` when they are first prompted.
CREATE TABLE native_forks (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    native_id TEXT NOT NULL,
    -- The number of the source's last turn at the time.
    source_turn INTEGER NOT NULL
);

CREATE TABLE turns (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    state INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (session_id, number)
);
CREATE INDEX turns_by_revision ON turns (session_id, revision);
CREATE INDEX turns_by_state ON turns (session_id, state);

-- Here `data` leaves out what the other columns hold, so that an append never rewrites it.
CREATE TABLE items (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    position INTEGER NOT NULL,
    turn_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    open INTEGER NOT NULL,
    text_size INTEGER NOT NULL DEFAULT 0,
    text_epoch INTEGER NOT NULL DEFAULT 0,
    -- The text is its settled part, then its deltas. The settled part is `text_head` if that is all of it,
    -- and else the body `text_digest`.
    settled_size INTEGER NOT NULL DEFAULT 0,
    text_digest TEXT NOT NULL DEFAULT '',
    text_head BLOB NOT NULL DEFAULT x'',
    data BLOB NOT NULL,
    UNIQUE (session_id, id),
    UNIQUE (session_id, position)
);
CREATE INDEX items_by_revision ON items (session_id, revision);
CREATE INDEX calls ON items (session_id, position) WHERE kind = 'call';
CREATE INDEX unsettled_items ON items (session_id) WHERE open OR settled_size < text_size;

CREATE TABLE deltas (
    item INTEGER NOT NULL REFERENCES items (seq) ON DELETE CASCADE,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (item, start)
) WITHOUT ROWID;

-- Each piece is 1 MiB of a body, compressed by itself with Zstandard.
CREATE TABLE body_pieces (
    digest TEXT NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (digest, start)
);

CREATE TABLE body_uses (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (session_id, digest)
) WITHOUT ROWID;
CREATE INDEX body_uses_by_digest ON body_uses (digest);

CREATE TRIGGER drop_unused_body AFTER DELETE ON body_uses
WHEN NOT EXISTS (SELECT 1 FROM body_uses WHERE digest = OLD.digest)
BEGIN
    DELETE FROM body_pieces WHERE digest = OLD.digest;
END;

CREATE TABLE approvals (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    state INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX approvals_by_revision ON approvals (revision);
CREATE INDEX approvals_by_session ON approvals (session_id, state);
CREATE INDEX approvals_by_state ON approvals (state, seq);

CREATE TABLE grants (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    expire_time REAL,
    data BLOB NOT NULL
);

CREATE TABLE layouts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    name TEXT NOT NULL UNIQUE,
    data BLOB NOT NULL
);

CREATE TABLE terminals (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    host_id TEXT NOT NULL REFERENCES hosts (id),
    data BLOB NOT NULL
);

-- Each is a PackedExchange, in pieces of 1 MiB.
CREATE TABLE exchanges (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    start INTEGER NOT NULL,
    base_id TEXT NOT NULL,
    -- The exchange that its bases lead back to. Those with one root are pruned together.
    root_id TEXT NOT NULL,
    time REAL NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (session_id, id, start)
);
CREATE INDEX exchanges_by_root ON exchanges (root_id, time, session_id);

-- A row a call. It outlives its session, and holds nothing that was said.
CREATE TABLE spending (
    session_id TEXT NOT NULL,
    -- Empty for a cost that belongs to no call.
    call_id TEXT NOT NULL,
    time REAL NOT NULL,
    project_id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    harness TEXT NOT NULL,
    native_id TEXT NOT NULL,
    model TEXT NOT NULL,
    usd REAL,
    -- The harness gave `usd`. Otherwise it is from list prices.
    reported INTEGER NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    cache_write_tokens INTEGER
);
CREATE UNIQUE INDEX spending_by_call ON spending (session_id, call_id) WHERE call_id != '';
CREATE INDEX spending_by_session ON spending (session_id, reported, usd);
CREATE INDEX spending_by_time ON spending (time);
CREATE INDEX spending_by_task ON spending (task_id) WHERE task_id != '';

CREATE TABLE quotas (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    host_id TEXT NOT NULL REFERENCES hosts (id) ON DELETE CASCADE,
    harness TEXT NOT NULL,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (host_id, harness, name)
);

CREATE TABLE budgets (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    scope INTEGER NOT NULL,
    target_id TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (scope, target_id)
);

-- So that a session is warned once of each budget, or once a day of a day's.
CREATE TABLE budget_warnings (
    budget_id TEXT NOT NULL REFERENCES budgets (id) ON DELETE CASCADE,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    occasion TEXT NOT NULL,
    PRIMARY KEY (session_id, budget_id, occasion)
) WITHOUT ROWID;

-- The rowid is the item's `seq`. search/terms.py says what the columns hold.
CREATE VIRTUAL TABLE search USING fts5 (text, tags, tokenize = 'trigram', detail = none, columnsize = 0);

-- Finished items whose row in `search` is missing or out of date.
CREATE TABLE unindexed (item INTEGER PRIMARY KEY);

CREATE TRIGGER index_new_item AFTER INSERT ON items WHEN NOT NEW.open AND NEW.kind != 'call'
BEGIN
    INSERT INTO unindexed VALUES (NEW.seq);
END;

CREATE TRIGGER index_changed_item AFTER UPDATE OF revision ON items WHEN NOT NEW.open AND NEW.kind != 'call'
BEGIN
    INSERT INTO unindexed SELECT NEW.seq WHERE NOT EXISTS (SELECT 1 FROM unindexed WHERE item = NEW.seq);
END;

CREATE TRIGGER unindex_item AFTER DELETE ON items
BEGIN
    DELETE FROM unindexed WHERE item = OLD.seq;
    DELETE FROM search WHERE rowid = OLD.seq;
END;

CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    project_id TEXT NOT NULL REFERENCES projects (id),
    state INTEGER NOT NULL,
    lane INTEGER NOT NULL,
    position REAL NOT NULL UNIQUE,
    risk INTEGER NOT NULL,
    -- Its lease counts against the caps.
    leased INTEGER NOT NULL,
    -- Its host has a job of it.
    pending INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    chain_id TEXT NOT NULL,
    race_id TEXT NOT NULL,
    folded_title TEXT NOT NULL,
    -- JSON lists.
    labels TEXT NOT NULL,
    dependencies TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX tasks_by_lane ON tasks (lane, position);
CREATE INDEX tasks_by_state ON tasks (state, position);
CREATE INDEX tasks_by_revision ON tasks (revision);
CREATE INDEX tasks_by_session ON tasks (session_id);
CREATE INDEX tasks_by_race ON tasks (race_id);
CREATE INDEX leased_tasks ON tasks (risk) WHERE leased;
CREATE INDEX labelled_tasks ON tasks (labels) WHERE labels != '[]';
CREATE INDEX dependent_tasks ON tasks (dependencies) WHERE dependencies != '[]';

-- The files that each card's last checked commit changes.
CREATE TABLE task_paths (
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    PRIMARY KEY (task_id, path)
) WITHOUT ROWID;
CREATE INDEX task_paths_by_path ON task_paths (path);

CREATE TABLE evidence (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL,
    job_id TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX evidence_by_task ON evidence (task_id, seq);

CREATE TRIGGER evidence_is_never_changed BEFORE UPDATE ON evidence
BEGIN
    SELECT raise(ABORT, 'evidence is append-only');
END;

CREATE TRIGGER evidence_is_never_removed BEFORE DELETE ON evidence
BEGIN
    SELECT raise(ABORT, 'evidence is append-only');
END;

CREATE TABLE board (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE feed (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    -- What it is about, until that is resolved.
    cause TEXT UNIQUE,
    kind INTEGER NOT NULL,
    urgency INTEGER NOT NULL,
    rank INTEGER AS (urgency * 1000000000000 + seq) STORED,
    session_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    -- Neither resolved nor dismissed.
    open INTEGER NOT NULL,
    read INTEGER NOT NULL,
    dismissed INTEGER NOT NULL,
    saved INTEGER NOT NULL,
    -- Whether to notify anybody of it is still to be decided.
    due INTEGER NOT NULL DEFAULT 0,
    time REAL NOT NULL,
    folded TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX feed_by_revision ON feed (revision);
CREATE INDEX feed_by_rank ON feed (rank);
CREATE INDEX feed_by_session ON feed (session_id);
CREATE INDEX open_feed ON feed (rank) WHERE open;
CREATE INDEX unread_feed ON feed (session_id, open, read) WHERE open AND NOT read;
CREATE INDEX saved_feed ON feed (rank) WHERE saved;
CREATE INDEX closed_feed ON feed (time) WHERE NOT open AND NOT saved;
CREATE INDEX due_feed ON feed (time) WHERE due;

CREATE TABLE shares (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    todo_id TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX shares_by_session ON shares (session_id, seq);

CREATE TABLE todos (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    project_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    open INTEGER NOT NULL,
    -- A JSON list.
    labels TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX todos_by_revision ON todos (revision);

-- Each is a TodoChange that waits for its approval.
CREATE TABLE todo_changes (
    approval_id TEXT PRIMARY KEY REFERENCES approvals (id) ON DELETE CASCADE,
    todo_id TEXT NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE briefings (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE targets (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    data BLOB NOT NULL
);

-- At most one row: the private key, in PEM, that signs Web Push messages.
CREATE TABLE push_key (pem BLOB NOT NULL);

-- A row for each attempt in a race that has a winner. It outlives the cards.
CREATE TABLE race_results (
    seq INTEGER PRIMARY KEY,
    project_id TEXT NOT NULL,
    harness TEXT NOT NULL,
    model TEXT NOT NULL,
    won INTEGER NOT NULL,
    passed INTEGER NOT NULL,
    usd REAL,
    seconds REAL NOT NULL
);

CREATE TABLE schedules (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    -- NULL while it is paused.
    due_time INTEGER,
    pool_id TEXT NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE pools (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    data BLOB NOT NULL
);

-- A pool's hosts whose jobs may still run.
CREATE TABLE runners (
    host_id TEXT PRIMARY KEY REFERENCES hosts (id),
    pool_id TEXT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    task_id TEXT NOT NULL,
    -- The scheduler's. Empty until it has taken the job.
    job_id TEXT NOT NULL,
    order_time REAL NOT NULL
);

CREATE TABLE kanban_syncs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE REFERENCES projects (id),
    revision INTEGER NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE kanban_links (
    task_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    board TEXT NOT NULL,
    -- Each is a KanbanTask.
    local BLOB NOT NULL,
    remote BLOB NOT NULL,
    PRIMARY KEY (project_id, board, task_id)
);
