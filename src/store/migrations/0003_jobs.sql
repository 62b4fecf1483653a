CREATE TABLE jobs (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    ended_at INTEGER,
    job      TEXT NOT NULL, -- JSON
    conduct  TEXT NOT NULL  -- JSON
) STRICT;

CREATE INDEX jobs_open ON jobs (seq) WHERE ended_at IS NULL;

CREATE TABLE briefs (
    job  INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    text TEXT NOT NULL
) STRICT;

ALTER TABLE events ADD COLUMN job TEXT;
CREATE INDEX events_job ON events (job) WHERE job IS NOT NULL;

ALTER TABLE notices ADD COLUMN job INTEGER REFERENCES jobs ON DELETE CASCADE;
CREATE INDEX notices_job ON notices (job) WHERE job IS NOT NULL;

-- One row for each call of a model, written before the call. Amounts are millionths of a US dollar.
CREATE TABLE spend (
    id       INTEGER PRIMARY KEY,
    at       INTEGER NOT NULL,
    model    TEXT NOT NULL,
    reserved INTEGER NOT NULL,
    settled  INTEGER
) STRICT;

CREATE INDEX spend_at ON spend (at);

CREATE TABLE verdicts (
    key    TEXT PRIMARY KEY,
    at     INTEGER NOT NULL,
    report TEXT NOT NULL -- JSON
) STRICT;
