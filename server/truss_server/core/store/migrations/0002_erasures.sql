-- Deleted sessions of which the files may still hold some bytes. storage/erasing.py works them off.
CREATE TABLE erasures (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    -- Tells which backups are too old to have it.
    session_seq INTEGER NOT NULL,
    -- All that is left is to rewrite the database.
    swept INTEGER NOT NULL DEFAULT 0
);

CREATE TRIGGER erase_session AFTER DELETE ON sessions
BEGIN
    INSERT INTO erasures (session_id, session_seq) VALUES (OLD.id, OLD.seq);
END;

-- Those deleted before now. The topic is TOPIC_SESSIONS.
INSERT INTO erasures (session_id, session_seq) SELECT id, 0 FROM deletions WHERE topic = 1;
