-- Indexes for each filter of `ackmux events`.
CREATE INDEX events_at ON events (at);
CREATE INDEX events_kind ON events (kind);
CREATE INDEX events_session ON events (session_id) WHERE session_id IS NOT NULL;

-- How many messages and jobs are in each state, so that `/metrics` need not read them all.
CREATE TABLE state_counts (
    of_table TEXT NOT NULL, -- 'messages' or 'jobs'
    state    TEXT NOT NULL,
    count    INTEGER NOT NULL,
    PRIMARY KEY (of_table, state)
) STRICT, WITHOUT ROWID;

INSERT INTO state_counts SELECT 'messages', state, count(*) FROM messages GROUP BY 2;
INSERT INTO state_counts SELECT 'jobs', job ->> 'state', count(*) FROM jobs GROUP BY 2;

CREATE TRIGGER count_new_message AFTER INSERT ON messages BEGIN
    INSERT INTO state_counts VALUES ('messages', NEW.state, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER count_changed_message AFTER UPDATE OF state ON messages
WHEN NEW.state != OLD.state BEGIN
    INSERT INTO state_counts VALUES ('messages', NEW.state, 1), ('messages', OLD.state, -1)
    ON CONFLICT DO UPDATE SET count = count + excluded.count;
END;

CREATE TRIGGER count_deleted_message AFTER DELETE ON messages BEGIN
    UPDATE state_counts SET count = count - 1 WHERE of_table = 'messages' AND state = OLD.state;
END;

CREATE TRIGGER count_new_job AFTER INSERT ON jobs BEGIN
    INSERT INTO state_counts VALUES ('jobs', NEW.job ->> 'state', 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER count_changed_job AFTER UPDATE OF job ON jobs
WHEN NEW.job ->> 'state' != OLD.job ->> 'state' BEGIN
    INSERT INTO state_counts VALUES ('jobs', NEW.job ->> 'state', 1), ('jobs', OLD.job ->> 'state', -1)
    ON CONFLICT DO UPDATE SET count = count + excluded.count;
END;

CREATE TRIGGER count_deleted_job AFTER DELETE ON jobs BEGIN
    UPDATE state_counts SET count = count - 1 WHERE of_table = 'jobs' AND state = OLD.job ->> 'state';
END;
