-- The worktree that each is stacked on, if any. That one may have been deleted.
ALTER TABLE worktrees ADD COLUMN below_id TEXT NOT NULL DEFAULT '';
CREATE INDEX worktrees_stacked ON worktrees (below_id) WHERE below_id != '';
