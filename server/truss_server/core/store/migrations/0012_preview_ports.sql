-- Each of the hub's ports that has been a preview's origin. A row outlasts its preview, so that the port is not reused.
CREATE TABLE preview_ports (
    port INTEGER PRIMARY KEY,
    preview_id TEXT NOT NULL,
    on_tailscale INTEGER NOT NULL,
    -- `tailscale serve` has been told to offer it.
    served INTEGER NOT NULL,
    give_time REAL NOT NULL
);
