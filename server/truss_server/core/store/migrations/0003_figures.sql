-- The call has no price from its harness, whose next total will have it.
ALTER TABLE spending ADD COLUMN awaits_total INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN response_id TEXT NOT NULL DEFAULT '';
CREATE INDEX spending_awaiting_total ON spending (session_id) WHERE awaits_total;
CREATE INDEX spending_by_response ON spending (response_id) WHERE response_id != '';

-- The last total that each session's harness gave. Like spending, it outlives the session.
CREATE TABLE totals (
    session_id TEXT PRIMARY KEY,
    -- Of the last that added something.
    time REAL,
    -- What the whole conversation had cost, if the harness counts so.
    usd REAL
) WITHOUT ROWID;

CREATE TABLE prices (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    model TEXT NOT NULL UNIQUE COLLATE NOCASE,
    data BLOB NOT NULL
);

-- The turns that a budget is cancelling.
CREATE TABLE budget_stops (
    turn_id TEXT PRIMARY KEY REFERENCES turns (id) ON DELETE CASCADE,
    reason TEXT NOT NULL
) WITHOUT ROWID;

-- A budget of $20 for each card, unless one is set for each card already.
INSERT OR IGNORE INTO budgets (id, revision, scope, target_id, data)
VALUES ('ca4dce111e6d0020', 0, 3, '', x'0a10636134646365313131653664303032301003210000000000003440');

-- These were read from headers that are no limits of their own, and nothing reports them any more.
DELETE FROM quotas WHERE name IN ('unified', 'unified overage');
