-- What has come from a chat. A row outlasts its letter, so that a repeat is known.
CREATE TABLE inbox (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    key     TEXT NOT NULL,
    at      INTEGER NOT NULL,
    letter  TEXT, -- JSON; NULL once nothing more is to be done
    UNIQUE (project, key)
) STRICT;

CREATE INDEX inbox_open ON inbox (project) WHERE letter IS NOT NULL;

-- What has yet to go to a chat. Each lane keeps its order.
CREATE TABLE outbox (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    lane    TEXT NOT NULL,
    item    TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX outbox_lane ON outbox (project, lane);

CREATE INDEX messages_outside ON messages (origin ->> 'name') WHERE origin ->> 'kind' = 'outside';
