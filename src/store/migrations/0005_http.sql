-- The answers to requests that had an Idempotency-Key.
CREATE TABLE answers (
    key     TEXT PRIMARY KEY,
    at      INTEGER NOT NULL,
    request TEXT NOT NULL, -- a digest of its method, path and body
    answer  BLOB           -- NULL until it has succeeded
) STRICT;

CREATE INDEX answers_at ON answers (at);
