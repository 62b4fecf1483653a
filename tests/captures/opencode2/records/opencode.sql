PRAGMA foreign_keys = OFF;
CREATE TABLE `session_message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `type` text NOT NULL,
          `seq` integer NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_session_message_session_id_session_v2_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session_v2`(`id`) ON DELETE CASCADE
        );
INSERT INTO session_message VALUES ('msg_2cafd895a001DlX8tjZzZlTyge', 'ses_d350276aeffewFgOc7tRwXvBFR', 'user', 4, 1798701943405, 1798701943407, '{"time":{"created":1798701943405},"text":"<<say one\\n\\ntwo>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2cafd8a90001FEwepw3Cfc3enr', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 5, 1798701943449, 1798701943494, '{"time":{"created":1798701943449,"streamed":1798701943482,"completed":1798701943488},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"one\n\ntwo"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2cafd8ace001MXzjjrD7wZaNbX', 'ses_d350276aeffewFgOc7tRwXvBFR', 'idle', 10, 1798701943502, 1798701943507, '{"time":{"created":1798701943502},"outcome":"succeeded"}');
INSERT INTO session_message VALUES ('msg_2cafd9424001pA31M4PaC5id59', 'ses_d350276aeffewFgOc7tRwXvBFR', 'user', 15, 1798701945927, 1798701945929, '{"time":{"created":1798701945927},"text":"<<run touch granted>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2cafd944e001faCPi7xZZ4Zi4c', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 16, 1798701945939, 1798701947611, '{"time":{"created":1798701945939,"streamed":1798701945961,"completed":1798701947607},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"tool","id":"call_2","name":"shell","executed":false,"state":{"status":"completed","input":{"command":"touch granted"},"content":[{"type":"text","text":"(no output)"}],"metadata":{"status":"completed","truncated":false,"exit":0}},"time":{"created":1798701945950,"ran":1798701945958,"completed":1798701947601}}],"finish":"tool-calls","rawFinish":"tool_calls","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2cafd9aeb001zUp3AbM127N9zn', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 23, 1798701947637, 1798701947672, '{"time":{"created":1798701947637,"streamed":1798701947665,"completed":1798701947668},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"tool said: (no output)"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2cafd9b1d001BlixKq2ZB4mwzQ', 'ses_d350276aeffewFgOc7tRwXvBFR', 'idle', 28, 1798701947677, 1798701947678, '{"time":{"created":1798701947677},"outcome":"succeeded"}');
INSERT INTO session_message VALUES ('msg_2cafda35d001AqH6y9J84g872c', 'ses_d350276aeffewFgOc7tRwXvBFR', 'user', 31, 1798701949825, 1798701949826, '{"time":{"created":1798701949825},"text":"<<run touch refused>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2cafda388001HP0yzMEbwpMyOs', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 32, 1798701949837, 1798701951497, '{"time":{"created":1798701949837,"streamed":1798701949857,"completed":1798701951495},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"tool","id":"call_5","name":"shell","executed":false,"state":{"status":"error","input":{"command":"touch refused"},"error":{"type":"aborted","message":"The user declined this tool call"}},"time":{"created":1798701949848,"ran":1798701949854,"completed":1798701951490}}],"finish":"error","rawFinish":"tool_calls","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"error":{"type":"aborted","message":"Step interrupted"}}');
INSERT INTO session_message VALUES ('msg_2cafdb2b2001CQ8kEOllf8bj0L', 'ses_d350276aeffewFgOc7tRwXvBFR', 'user', 42, 1798701953779, 1798701953780, '{"time":{"created":1798701953779},"text":"<<hold never>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2cafdb2fc0017PfidxOxDXC9DT', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 43, 1798701953798, 1798701953983, '{"time":{"created":1798701953798,"completed":1798701953980},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[],"finish":"error","error":{"type":"aborted","message":"Step interrupted"}}');
INSERT INTO session_message VALUES ('msg_2cafdb3c1001W2vKdsd5MoohlI', 'ses_d350276aeffewFgOc7tRwXvBFR', 'idle', 45, 1798701953985, 1798701953987, '{"time":{"created":1798701953985},"outcome":"interrupted"}');
INSERT INTO session_message VALUES ('msg_2cafdc27900159secPdxubHZeP', 'ses_d350276aeffewFgOc7tRwXvBFR', 'user', 48, 1798701957817, 1798701957818, '{"time":{"created":1798701957817},"text":"<<fail 400>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2cafdc2c2001P02hjY18yDuELp', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 49, 1798701957834, 1798701957854, '{"time":{"created":1798701957834,"completed":1798701957852},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[],"finish":"error","error":{"type":"provider.invalid-request","message":"the stand-in refuses","status":400,"response":{"body":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}"}}}');
INSERT INTO session_message VALUES ('msg_2cafdc2e10016QlI8zmN9HcaMo', 'ses_d350276aeffewFgOc7tRwXvBFR', 'idle', 51, 1798701957858, 1798701957860, '{"time":{"created":1798701957858},"outcome":"failed","error":{"type":"provider.invalid-request","message":"the stand-in refuses","status":400,"response":{"body":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}"}}}');
INSERT INTO session_message VALUES ('msg_2cafdcb13001vlnmB1WMveVOJY', 'ses_d350276aeffewFgOc7tRwXvBFR', 'user', 54, 1798701959999, 1798701960001, '{"time":{"created":1798701959999},"text":"the last words","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2cafdcb4b0011jIUyLYde6FPoA', 'ses_d350276aeffewFgOc7tRwXvBFR', 'assistant', 55, 1798701960019, 1798701960057, '{"time":{"created":1798701960019,"streamed":1798701960052,"completed":1798701960055},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"heard: the last words"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2cafdcb7c001BQc60NOUIPMSB6', 'ses_d350276aeffewFgOc7tRwXvBFR', 'idle', 60, 1798701960060, 1798701960062, '{"time":{"created":1798701960060},"outcome":"succeeded"}');
CREATE TABLE `session_v2` (
          `id` text PRIMARY KEY,
          `project_id` text NOT NULL,
          `workspace_id` text,
          `parent_id` text,
          `fork_session_id` text,
          `fork_boundary` text,
          `slug` text NOT NULL,
          `directory` text NOT NULL,
          `path` text,
          `title` text,
          `version` text NOT NULL,
          `share_url` text,
          `summary_additions` integer,
          `summary_deletions` integer,
          `summary_files` integer,
          `summary_diffs` text,
          `metadata` text,
          `cost` real DEFAULT 0 NOT NULL,
          `tokens_input` integer DEFAULT 0 NOT NULL,
          `tokens_output` integer DEFAULT 0 NOT NULL,
          `tokens_reasoning` integer DEFAULT 0 NOT NULL,
          `tokens_cache_read` integer DEFAULT 0 NOT NULL,
          `tokens_cache_write` integer DEFAULT 0 NOT NULL,
          `revert` text,
          `permission` text,
          `agent` text,
          `model` text,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `time_busy` integer,
          `time_idle` integer,
          `time_viewed` integer,
          `idle_outcome` text,
          `time_compacting` integer,
          `time_archived` integer,
          `time_suspended` integer,
          `resume_attempts` integer DEFAULT 0 NOT NULL,
          CONSTRAINT `fk_session_v2_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
INSERT INTO session_v2 VALUES ('ses_d350276aeffewFgOc7tRwXvBFR', 'a6f6d4986a405f7c80dee64bdb9ff813e78714b6', NULL, NULL, NULL, NULL, 'neon-orchid', '/tmp/ackmux-xxxxxx/h-api/app', '', 'A title', '2.2.5', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, 'build', '{"id":"model","providerID":"stand-in"}', 1798701943148, 1798701960055, 1798701959986, 1798701960060, NULL, 'succeeded', NULL, NULL, NULL, 0);
