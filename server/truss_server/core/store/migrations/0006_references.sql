-- What a row refers to, as indexed columns. `field` and `ids_in` are in migrate.py.

-- The item that a node's event writes. Such an event may now have a `turn_id` too.
ALTER TABLE events ADD COLUMN item_id TEXT NOT NULL DEFAULT '';
-- Event.item.id; then turn_started.turn_id, turn_ended.turn_id and command_received.command_id.
UPDATE events SET item_id = field(data, 10, 1), turn_id = field(data, 8, 1) || field(data, 9, 1) || field(data, 4, 1)
WHERE kind = 'Event';
CREATE INDEX events_by_item ON events (session_id, item_id) WHERE item_id != '';
CREATE INDEX events_by_turn ON events (session_id, turn_id) WHERE turn_id != '';

-- The sessions whose words a stored answer may hold.
CREATE TABLE request_sessions (
    request_id TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    PRIMARY KEY (request_id, session_id)
) WITHOUT ROWID;
CREATE INDEX request_sessions_by_session ON request_sessions (session_id);

-- Retries of those requests still take no effect.
CREATE TRIGGER forget_answers BEFORE DELETE ON sessions
BEGIN
    UPDATE requests SET response = NULL
    WHERE session_id = OLD.id OR id IN (SELECT request_id FROM request_sessions WHERE session_id = OLD.id);
END;

INSERT INTO request_sessions
SELECT DISTINCT requests.id, value FROM requests, json_each(ids_in(response)) WHERE value IN (SELECT id FROM sessions);
UPDATE requests SET response = NULL
WHERE session_id IN (SELECT session_id FROM erasures)
    OR EXISTS (SELECT 1 FROM json_each(ids_in(response)) WHERE value IN (SELECT session_id FROM erasures));
