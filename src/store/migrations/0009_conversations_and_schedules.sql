-- Every conversation that a session has been in.
CREATE TABLE conversations (
    session    INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name       TEXT NOT NULL,
    entered_at INTEGER NOT NULL, -- when ackmux first found the session in it, or 0 if that is not known
    left_at    INTEGER,          -- NULL for the session's current conversation
    PRIMARY KEY (session, name)
) STRICT;

INSERT INTO conversations SELECT id, conversation, 0, NULL FROM sessions WHERE conversation NOT NULL;

CREATE TRIGGER conversation_changes AFTER UPDATE OF conversation ON sessions
WHEN NEW.conversation IS NOT OLD.conversation BEGIN
    UPDATE conversations SET left_at = CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)
    WHERE session = NEW.id AND name = OLD.conversation;
    INSERT INTO conversations
    SELECT NEW.id, NEW.conversation, CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER), NULL
    WHERE NEW.conversation NOT NULL
    ON CONFLICT DO UPDATE SET left_at = NULL;
END;

ALTER TABLE sessions ADD COLUMN tags TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE sessions ADD COLUMN topic TEXT;                      -- the start of its last prompt
ALTER TABLE sessions ADD COLUMN topic_at INTEGER;
ALTER TABLE sessions ADD COLUMN finished_at INTEGER;             -- when its last turn ended
ALTER TABLE sessions ADD COLUMN finished_turn_began_at INTEGER;
ALTER TABLE sessions ADD COLUMN read_through INTEGER;            -- a person has seen the turns that began until then
ALTER TABLE sessions ADD COLUMN unread INTEGER
    AS (state = 'idle' AND coalesce(finished_turn_began_at, 0) > coalesce(read_through, 0));

-- Until this time, the message has the reason 'scheduled' and is no part of its session's queue.
ALTER TABLE messages ADD COLUMN due_at INTEGER;
-- The newest `seq` when that time came. It takes the place of `seq` in the order of the queue.
ALTER TABLE messages ADD COLUMN queued_after INTEGER;
CREATE INDEX messages_scheduled ON messages (due_at) WHERE reason = 'scheduled';

CREATE TABLE schedules (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    session  INTEGER NOT NULL REFERENCES sessions,
    next_at  INTEGER NOT NULL,
    schedule TEXT NOT NULL, -- JSON
    origin   TEXT NOT NULL  -- JSON
) STRICT;

CREATE INDEX schedules_next ON schedules (next_at);

-- JSON: the name and size of each attached file, and how it has arrived.
ALTER TABLE messages ADD COLUMN attachments TEXT NOT NULL DEFAULT '[]';

CREATE TABLE attached_files (
    message  INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    position INTEGER NOT NULL,
    content  BLOB NOT NULL,
    PRIMARY KEY (message, position)
) STRICT;

-- The folders into which attached files were written for an agent. A row outlasts its message, until
-- the folder is deleted.
CREATE TABLE attachment_folders (
    message TEXT NOT NULL,
    folder  TEXT NOT NULL,
    PRIMARY KEY (message, folder)
) STRICT;
