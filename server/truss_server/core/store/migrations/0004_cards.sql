-- Evidence goes with its card, and in no other way.
DROP TRIGGER evidence_is_never_removed;
DELETE FROM evidence WHERE task_id NOT IN (SELECT id FROM tasks);

CREATE TRIGGER evidence_stays_with_its_card BEFORE DELETE ON evidence
WHEN EXISTS (SELECT 1 FROM tasks WHERE id = OLD.task_id)
BEGIN
    SELECT raise(ABORT, 'evidence is append-only');
END;

CREATE TRIGGER evidence_goes_with_its_card AFTER DELETE ON tasks
BEGIN
    DELETE FROM evidence WHERE task_id = OLD.id;
END;

-- The manager's session that dispatched it, if one did.
ALTER TABLE tasks ADD COLUMN manager_id TEXT NOT NULL DEFAULT '';
CREATE INDEX tasks_by_manager ON tasks (manager_id);
CREATE INDEX sessions_by_task ON sessions (task_id);

-- Earlier results do not say which race they were in, so each stays a race of its own.
ALTER TABLE race_results ADD COLUMN race_id TEXT NOT NULL DEFAULT '';
UPDATE race_results SET race_id = seq;
