-- The files of a worktree's diff that the operator has read, each as it then was.
CREATE TABLE read_marks (
    worktree_id TEXT NOT NULL REFERENCES worktrees (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (worktree_id, path)
) WITHOUT ROWID;

-- The diff that they were last shown, as a Reading.
CREATE TABLE looks (
    worktree_id TEXT PRIMARY KEY REFERENCES worktrees (id) ON DELETE CASCADE,
    data BLOB NOT NULL
) WITHOUT ROWID;
