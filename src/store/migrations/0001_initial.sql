-- Times are milliseconds since the Unix epoch. States and reasons are their snake_case words.

CREATE TABLE sessions (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL,
    pane        TEXT NOT NULL,
    record      TEXT NOT NULL, -- JSON: its identity, profile and folders
    state       TEXT NOT NULL,
    state_since INTEGER NOT NULL,
    dialog      TEXT,          -- JSON
    waiting     TEXT,          -- what its queued messages wait for
    conversation TEXT,         -- the one that its agent was last seen in
    leftover    TEXT           -- JSON: text that has stayed in its box, and what was done about it
) STRICT;

-- A session that has a row here keeps its queue when its agent exits.
CREATE TABLE charters (
    name    TEXT PRIMARY KEY,
    session INTEGER UNIQUE REFERENCES sessions,
    charter TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE messages (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    session    INTEGER NOT NULL REFERENCES sessions,
    digest     BLOB NOT NULL,    -- SHA-256 of its text
    bytes      INTEGER NOT NULL,
    key        TEXT,
    manner     TEXT NOT NULL,    -- JSON
    origin     TEXT NOT NULL,    -- JSON
    changes    TEXT NOT NULL,    -- JSON
    warnings   TEXT NOT NULL,    -- JSON
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    state      TEXT NOT NULL,
    reason     TEXT,
    attempts   INTEGER NOT NULL DEFAULT 0,
    cancel     INTEGER NOT NULL DEFAULT 0,
    dismissed  INTEGER NOT NULL DEFAULT 0, -- its one Escape is spent
    progress   TEXT,             -- JSON: what delivery needs to go on after a crash
    followed   INTEGER NOT NULL DEFAULT 0, -- the transcript may yet say more about it
    conversation TEXT,           -- where its record is expected; NULL if anywhere in its folder
    proof      TEXT,
    record     TEXT UNIQUE,      -- the transcript record that proves it, and so no other
    turn       TEXT,
    settled_at INTEGER
) STRICT;

CREATE INDEX messages_pending ON messages (session, seq, bytes) WHERE settled_at IS NULL;
CREATE INDEX messages_followed ON messages (session) WHERE followed;
CREATE INDEX messages_settled ON messages (settled_at) WHERE settled_at IS NOT NULL;
CREATE INDEX messages_digest ON messages (digest, settled_at);
CREATE INDEX messages_session ON messages (session);
CREATE INDEX messages_key ON messages (key) WHERE key IS NOT NULL;

-- Apart, so that a change of state does not rewrite a megabyte.
CREATE TABLE texts (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    text    TEXT NOT NULL
) STRICT;

CREATE TABLE replies (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    text    TEXT NOT NULL
) STRICT;

CREATE TABLE events (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    at         INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    session    TEXT, -- its name at the time
    session_id INTEGER,
    message    TEXT,
    attempt    INTEGER,
    outcome    TEXT NOT NULL,
    reason     TEXT,
    meant      TEXT,
    why        TEXT
) STRICT;

CREATE INDEX events_message ON events (message) WHERE message IS NOT NULL;

CREATE TABLE notices (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    message INTEGER REFERENCES messages ON DELETE CASCADE, -- one or the other
    session INTEGER REFERENCES sessions ON DELETE CASCADE,
    at      INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    reason  TEXT,
    detail  TEXT,
    seen    INTEGER NOT NULL DEFAULT 0,
    due     INTEGER,                    -- when its origin should next try to pass it on
    tries   INTEGER NOT NULL DEFAULT 0,
    done    TEXT NOT NULL DEFAULT '[]'  -- JSON: the channels that have carried it
) STRICT;

CREATE INDEX notices_message ON notices (message);
CREATE INDEX notices_session ON notices (session) WHERE session IS NOT NULL;
CREATE INDEX notices_unseen ON notices (id) WHERE NOT seen;
CREATE INDEX notices_due ON notices (due) WHERE due IS NOT NULL;
