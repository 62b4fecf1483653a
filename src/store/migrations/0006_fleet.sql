-- A row that has a host stands for a name on that host, and only holds a queue.
ALTER TABLE sessions ADD COLUMN host TEXT;
CREATE UNIQUE INDEX sessions_abroad ON sessions (name) WHERE host IS NOT NULL;

-- The messages for other hosts.
CREATE TABLE letters (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    host    TEXT NOT NULL,
    posted  INTEGER NOT NULL DEFAULT 0, -- it may have left, so only its host can end it
    taken   INTEGER NOT NULL DEFAULT 0, -- its host has reported on it
    open    INTEGER NOT NULL DEFAULT 1, -- its verdict or the end of its turn is awaited
    due     INTEGER NOT NULL DEFAULT 1, -- how often it has come to need posting since it last was
    scene   TEXT                        -- JSON
) STRICT;

CREATE INDEX letters_open ON letters (host, taken, message) WHERE open;
CREATE INDEX letters_due ON letters (host, message) WHERE due > 0;

CREATE TRIGGER letter_ends AFTER UPDATE OF settled_at, turn ON messages BEGIN
    UPDATE letters SET open = NEW.settled_at IS NULL OR NEW.turn IS 'running',
        due = iif(NEW.settled_at IS NULL OR posted, due, 0)
    WHERE message = NEW.seq;
END;

-- The letters of other hosts. A row outlasts its message, so that a repeat is known.
CREATE TABLE arrivals (
    host       TEXT NOT NULL,
    id         TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    message    INTEGER UNIQUE REFERENCES messages ON DELETE SET NULL,
    ending     TEXT,             -- JSON: the report on one that never became a message
    due        INTEGER NOT NULL, -- how often it has come to need a report since the last
    PRIMARY KEY (host, id)
) STRICT;

CREATE INDEX arrivals_due ON arrivals (host) WHERE due > 0;

CREATE TRIGGER arrival_ends AFTER UPDATE OF settled_at, turn ON messages BEGIN
    UPDATE arrivals SET due = due + 1 WHERE message = NEW.seq;
END;

CREATE TRIGGER arrival_notice AFTER INSERT ON notices BEGIN
    UPDATE arrivals SET due = due + 1 WHERE message = NEW.message;
END;

CREATE TABLE hosts (
    name     TEXT PRIMARY KEY,
    heard_at INTEGER NOT NULL,
    roster   TEXT NOT NULL -- JSON: its sessions
) STRICT;

-- The run of the server to which the letters were posted, and under which name.
CREATE TABLE era (name TEXT NOT NULL, host TEXT NOT NULL) STRICT;
INSERT INTO era VALUES ('', '');
