-- What an entry is about, as it was named then, so that it reads the same after a rename or a deletion.
ALTER TABLE events ADD COLUMN subject TEXT NOT NULL DEFAULT '';
-- The turn that a request made or changed.
ALTER TABLE events ADD COLUMN turn_id TEXT NOT NULL DEFAULT '';
