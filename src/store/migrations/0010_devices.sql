-- The browsers that are paired with the web page.
CREATE TABLE devices (
    id        TEXT PRIMARY KEY,
    key_hash  TEXT NOT NULL UNIQUE,
    name      TEXT NOT NULL,
    access    TEXT NOT NULL,
    paired_at INTEGER NOT NULL,
    seen_at   INTEGER NOT NULL
) STRICT;

-- The codes that `ackmux web` has printed, until they are used or expire.
CREATE TABLE pairing_codes (
    code_hash  TEXT PRIMARY KEY,
    access     TEXT NOT NULL,
    name       TEXT, -- for the device, if the user has chosen one
    expires_at INTEGER NOT NULL
) STRICT;
