-- A project's latest runs of each check, which show the flaky ones. A row outlasts its worktree.
CREATE TABLE check_runs (
    seq INTEGER PRIMARY KEY,
    project_id TEXT NOT NULL,
    command TEXT NOT NULL,
    job_id TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    -- A FlakyCheck.Run.Result.
    result INTEGER NOT NULL,
    -- The names of the first tests that failed, as JSON.
    tests TEXT NOT NULL,
    time REAL NOT NULL,
    UNIQUE (project_id, command, job_id, commit_id)
);
