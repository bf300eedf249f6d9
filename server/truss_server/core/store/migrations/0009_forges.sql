-- Forges that operators have named, and built-in ones whose login they have changed.
CREATE TABLE forges (
    url TEXT PRIMARY KEY,
    data BLOB NOT NULL
);
