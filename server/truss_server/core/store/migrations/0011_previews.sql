CREATE TABLE previews (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    host_id TEXT NOT NULL REFERENCES hosts (id),
    kind INTEGER NOT NULL,
    -- The PreviewSite that its node was last told.
    site BLOB NOT NULL DEFAULT x'',
    data BLOB NOT NULL
);

CREATE TABLE page_problems (
    seq INTEGER PRIMARY KEY,
    preview_id TEXT NOT NULL REFERENCES previews (id) ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE INDEX page_problems_by_preview ON page_problems (preview_id);
