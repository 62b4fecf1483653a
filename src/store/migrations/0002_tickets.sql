CREATE TABLE tickets (
    project TEXT NOT NULL,
    number  INTEGER NOT NULL,
    ticket  TEXT NOT NULL, -- JSON
    PRIMARY KEY (project, number)
) STRICT;

CREATE INDEX tickets_open ON tickets (project) WHERE ticket ->> 'stage' != 'closed';
CREATE INDEX tickets_branch ON tickets (project, ticket ->> 'branch');

-- Other spellings of a session's name, such as its ticket's URL.
CREATE TABLE aliases (
    alias TEXT PRIMARY KEY COLLATE NOCASE,
    name  TEXT NOT NULL
) STRICT;

-- A row outlasts its text, since an edit brings an old comment back into a feed.
CREATE TABLE remarks (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    key     TEXT NOT NULL,
    ticket  INTEGER NOT NULL,
    fate    TEXT NOT NULL,
    remark  TEXT NOT NULL, -- JSON
    text    TEXT,
    UNIQUE (project, key)
) STRICT;

CREATE INDEX remarks_fate ON remarks (project, ticket, fate);

CREATE TABLE posts (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    project    TEXT NOT NULL,
    ticket     INTEGER NOT NULL,
    key        TEXT,             -- where the same could be asked for twice
    marker     TEXT NOT NULL,
    urgency    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    due        INTEGER,          -- NULL once it has been posted
    tries      INTEGER NOT NULL DEFAULT 0,
    deed       TEXT NOT NULL,    -- JSON
    UNIQUE (project, key)
) STRICT;

CREATE INDEX posts_due ON posts (project, urgency, id) WHERE due IS NOT NULL;

-- What a source needs to go on where it was, such as its place in a feed.
CREATE TABLE memos (
    project TEXT NOT NULL,
    key     TEXT NOT NULL,
    memo    TEXT NOT NULL, -- JSON
    PRIMARY KEY (project, key)
) STRICT;
