CREATE TABLE projects (
    top  TEXT PRIMARY KEY,     -- the folder that holds .ackmux.toml
    name TEXT NOT NULL UNIQUE, -- the start of the names of its team's sessions
    hash TEXT                  -- of the file that was trusted; NULL once the trust is revoked
) STRICT;

CREATE TABLE merges (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    ended_at INTEGER,
    merge    TEXT NOT NULL, -- JSON
    control  TEXT NOT NULL  -- JSON
) STRICT;

CREATE INDEX merges_open ON merges (seq) WHERE ended_at IS NULL;

ALTER TABLE notices ADD COLUMN merge INTEGER REFERENCES merges ON DELETE CASCADE;
CREATE INDEX notices_merge ON notices (merge) WHERE merge IS NOT NULL;

-- Finds the pull request that `ackmux pr` has opened for a session.
CREATE INDEX tickets_token ON tickets (ticket ->> 'token');
