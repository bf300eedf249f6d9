-- Review comments that have not been sent. Each is on a worktree, or else on a chat in the checkout.
CREATE TABLE comments (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    worktree_id TEXT REFERENCES worktrees (id) ON DELETE CASCADE,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    data BLOB NOT NULL,
    CHECK ((worktree_id IS NULL) != (session_id IS NULL))
);
CREATE INDEX comments_by_revision ON comments (revision);
CREATE INDEX comments_by_worktree ON comments (worktree_id);
CREATE INDEX comments_by_session ON comments (session_id);
