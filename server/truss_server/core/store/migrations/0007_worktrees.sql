-- A stored Task becomes a card, its run and its worktree. The functions are those of board/upgrade.py.
CREATE TABLE worktrees (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    project_id TEXT NOT NULL REFERENCES projects (id),
    -- 0 for that of a card that has not been worked on.
    state INTEGER NOT NULL,
    -- It has been begun, and has not ended or still has a chat.
    in_use INTEGER NOT NULL,
    folder TEXT NOT NULL,
    folder_host_id TEXT NOT NULL,
    -- The host that has a job of it, if one has.
    job_host_id TEXT NOT NULL,
    tidying INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX worktrees_by_revision ON worktrees (revision);
CREATE INDEX worktrees_by_state ON worktrees (state);
CREATE INDEX worktrees_in_use ON worktrees (folder_host_id) WHERE in_use;
CREATE VIEW begun_worktrees AS SELECT * FROM worktrees WHERE state != 0;

ALTER TABLE sessions ADD COLUMN worktree_id TEXT NOT NULL DEFAULT '';
CREATE INDEX sessions_by_worktree ON sessions (worktree_id);
UPDATE sessions SET worktree_id = ifnull((
    SELECT id FROM tasks WHERE id IN (sessions.task_id, card_in_folder(sessions.data))
    AND works_in_task(sessions.data, tasks.data)
), '');
UPDATE sessions SET data = in_worktree(data, worktree_id) WHERE worktree_id != '';

INSERT INTO worktrees
SELECT seq, id, revision, project_id, part_of_task('state', data), part_of_task('in_use', data, chats),
    part_of_task('folder', data), part_of_task('folder_host_id', data), part_of_task('job_host_id', data), 0,
    part_of_task('worktree', data, chats)
FROM (
    SELECT *, (SELECT json_group_array(hex(data)) FROM sessions WHERE worktree_id = tasks.id) AS chats FROM tasks
);

ALTER TABLE tasks ADD COLUMN run BLOB NOT NULL DEFAULT x'';
UPDATE tasks SET run = part_of_task('run', data), data = part_of_task('card', data);
CREATE VIEW task_parts AS SELECT tasks.*, worktrees.data AS worktree FROM tasks JOIN worktrees USING (id);

-- The files that each worktree's last checked commit changes.
CREATE TABLE checked_paths (
    worktree_id TEXT NOT NULL REFERENCES worktrees (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    PRIMARY KEY (worktree_id, path)
) WITHOUT ROWID;
CREATE INDEX checked_paths_by_path ON checked_paths (path);
INSERT INTO checked_paths SELECT * FROM task_paths;
DROP TABLE task_paths;

-- Evidence goes with its worktree, and in no other way.
DROP TRIGGER evidence_stays_with_its_card;
DROP TRIGGER evidence_goes_with_its_card;
ALTER TABLE evidence RENAME COLUMN task_id TO worktree_id;

CREATE TRIGGER evidence_stays_with_its_worktree BEFORE DELETE ON evidence
WHEN EXISTS (SELECT 1 FROM worktrees WHERE id = OLD.worktree_id)
BEGIN
    SELECT raise(ABORT, 'evidence is append-only');
END;

CREATE TRIGGER evidence_goes_with_its_worktree AFTER DELETE ON worktrees
BEGIN
    DELETE FROM evidence WHERE worktree_id = OLD.id;
END;
