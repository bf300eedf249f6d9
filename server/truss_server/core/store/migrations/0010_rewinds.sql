-- A turn or an item with a `rewind_id` is no part of the conversation, and another turn may have its number.
CREATE TABLE new_turns (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    rewind_id TEXT NOT NULL DEFAULT '',
    number INTEGER NOT NULL,
    state INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (session_id, rewind_id, number)
);
INSERT INTO new_turns SELECT seq, id, revision, session_id, '', number, state, data FROM turns;
DROP TABLE turns;
ALTER TABLE new_turns RENAME TO turns;
CREATE INDEX turns_by_revision ON turns (session_id, revision);
CREATE INDEX turns_by_state ON turns (session_id, state);

ALTER TABLE items ADD COLUMN rewind_id TEXT NOT NULL DEFAULT '';

-- An item that is set aside, or brought back, says what it said before.
DROP TRIGGER index_changed_item;
CREATE TRIGGER index_changed_item AFTER UPDATE OF revision ON items
WHEN NOT NEW.open AND NEW.kind != 'call' AND NEW.rewind_id = OLD.rewind_id
BEGIN
    INSERT INTO unindexed SELECT NEW.seq WHERE NOT EXISTS (SELECT 1 FROM unindexed WHERE item = NEW.seq);
END;

-- The places of a TurnMark. The two may be in different conversations.
CREATE TABLE turn_marks (
    turn_id TEXT NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    -- 'before' or 'after'.
    side TEXT NOT NULL,
    harness TEXT NOT NULL,
    native_id TEXT NOT NULL,
    place TEXT NOT NULL,
    PRIMARY KEY (turn_id, side)
) WITHOUT ROWID;

-- Where the copy ends. Empty takes it whole. One that has a cut needs no `source_turn`, and has 0.
ALTER TABLE native_forks ADD COLUMN cut TEXT NOT NULL DEFAULT '';

CREATE TABLE rewinds (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- The Conversation that a return takes up.
    conversation BLOB NOT NULL DEFAULT x'',
    data BLOB NOT NULL
);
CREATE INDEX rewinds_by_session ON rewinds (session_id, revision);

-- Each is a RewindJob. One that has ended is kept for its caller's retries.
CREATE TABLE rewind_jobs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    ended INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX rewind_jobs_by_session ON rewind_jobs (session_id, ended);
