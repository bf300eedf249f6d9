-- The Occasion of each handoff that the hub has written.
CREATE TABLE handoffs (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    item_id TEXT NOT NULL,
    title TEXT NOT NULL,
    opening TEXT NOT NULL,
    moved_to TEXT NOT NULL,
    UNIQUE (session_id, item_id)
);

-- The last note of a card from each turn, and the last from none.
CREATE TABLE card_notes (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    turn_id TEXT REFERENCES turns (id) ON DELETE CASCADE,
    text TEXT NOT NULL
);
CREATE INDEX card_notes_by_task ON card_notes (task_id);
CREATE INDEX card_notes_by_turn ON card_notes (turn_id);
