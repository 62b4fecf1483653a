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
INSERT INTO session_message VALUES ('msg_2c5f39abc0013ElVA9bOPQsr93', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'user', 4, 1798617406646, 1798617406657, '{"time":{"created":1798617406646},"text":"<<say one\\n\\ntwo>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c5f39ce4001aVdvORckdN5WEH', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 7, 1798617406720, 1798617406906, '{"time":{"created":1798617406720,"streamed":1798617406897,"completed":1798617406904},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"one\n\ntwo"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c5f39dca001eqqVn0P2ROjxMK', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'idle', 12, 1798617406922, 1798617406927, '{"time":{"created":1798617406922},"outcome":"succeeded"}');
INSERT INTO session_message VALUES ('msg_2c5f3a8cd001ry44CGqlQ4ocVD', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'user', 15, 1798617410042, 1798617410053, '{"time":{"created":1798617410042},"text":"<<run touch granted>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c5f3aa2b001yPreL1VuFYMvEU', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 16, 1798617410153, 1798617412182, '{"time":{"created":1798617410153,"streamed":1798617410290,"completed":1798617412180},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"tool","id":"call_2","name":"shell","executed":false,"state":{"status":"completed","input":{"command":"touch granted"},"content":[{"type":"text","text":"(no output)"}],"metadata":{"status":"completed","truncated":false,"exit":0}},"time":{"created":1798617410201,"ran":1798617410252,"completed":1798617412161}}],"finish":"tool-calls","rawFinish":"tool_calls","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c5f3b2d0001rGPOA81JtOLkHR', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 23, 1798617412355, 1798617412499, '{"time":{"created":1798617412355,"streamed":1798617412479,"completed":1798617412496},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"tool said: (no output)"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c5f3b3a2001zUpH9bqJWJpe7L', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'idle', 28, 1798617412514, 1798617412520, '{"time":{"created":1798617412514},"outcome":"succeeded"}');
INSERT INTO session_message VALUES ('msg_2c5f3be180014Pm4LvM62FsAaF', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'user', 31, 1798617415327, 1798617415332, '{"time":{"created":1798617415327},"text":"<<run touch refused>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c5f3beb7001cEkDlQsESVUj5s', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 32, 1798617415382, 1798617416831, '{"time":{"created":1798617415382,"streamed":1798617415465,"completed":1798617416826},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"tool","id":"call_5","name":"shell","executed":false,"state":{"status":"error","input":{"command":"touch refused"},"error":{"type":"aborted","message":"The user declined this tool call"}},"time":{"created":1798617415424,"ran":1798617415455,"completed":1798617416812}}],"finish":"error","rawFinish":"tool_calls","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"error":{"type":"aborted","message":"Step interrupted"}}');
INSERT INTO session_message VALUES ('msg_2c5f3cda5001m2sLprDGoxpjCr', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'user', 42, 1798617419257, 1798617419258, '{"time":{"created":1798617419257},"text":"<<pause never>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c5f3ce06001qnOJ6gaxdh6YII', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 43, 1798617419286, 1798617420471, '{"time":{"created":1798617419286,"streamed":1798617420446,"completed":1798617420466},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"first half\n\n"}],"finish":"error","error":{"type":"aborted","message":"Step interrupted"}}');
INSERT INTO session_message VALUES ('msg_2c5f3d2c0001MP2RMhbKLHUp8p', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'idle', 48, 1798617420480, 1798617420484, '{"time":{"created":1798617420480},"outcome":"interrupted"}');
INSERT INTO session_message VALUES ('msg_2c5f3e2d20013Xj0RO6iOGL5iH', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'user', 51, 1798617424750, 1798617424752, '{"time":{"created":1798617424750},"text":"<<fail 400>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c5f3e396001KtxlRRqgKNKVWh', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 52, 1798617424827, 1798617424895, '{"time":{"created":1798617424827,"completed":1798617424883},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[],"finish":"error","error":{"type":"provider.invalid-request","message":"the stand-in refuses","status":400,"response":{"body":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}"}}}');
INSERT INTO session_message VALUES ('msg_2c5f3e4030016OJLeY9CoSIx3G', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'idle', 54, 1798617424899, 1798617424912, '{"time":{"created":1798617424899},"outcome":"failed","error":{"type":"provider.invalid-request","message":"the stand-in refuses","status":400,"response":{"body":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}"}}}');
INSERT INTO session_message VALUES ('msg_2c5f3ecf5001aHPgUEAZ2s5vym', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'user', 57, 1798617427264, 1798617427265, '{"time":{"created":1798617427264},"text":"the last words","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c5f3ed4b001Jg6NlvBSUryE2H', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'assistant', 58, 1798617427294, 1798617427366, '{"time":{"created":1798617427294,"streamed":1798617427360,"completed":1798617427364},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"heard: the last words"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c5f3edaa001SnNpqeQ0Q46LCx', 'ses_d3a0c654affefhjEZrm3YgaJtq', 'idle', 63, 1798617427370, 1798617427371, '{"time":{"created":1798617427370},"outcome":"succeeded"}');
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
          `time_idle` integer,
          `time_viewed` integer,
          `idle_outcome` text,
          `time_compacting` integer,
          `time_archived` integer,
          `time_suspended` integer,
          `resume_attempts` integer DEFAULT 0 NOT NULL,
          CONSTRAINT `fk_session_v2_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
INSERT INTO session_v2 VALUES ('ses_d3a0c654affefhjEZrm3YgaJtq', 'a18b1b921788e9e01fb454c35339f892fad4c6ec', NULL, NULL, NULL, NULL, 'sunny-rocket', '/tmp/ackmux-xxxxxx/h-api/app', '', 'A title', '2.1.2', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, 'build', '{"id":"model","providerID":"stand-in"}', 1798617406174, 1798617427364, 1798617427370, NULL, 'succeeded', NULL, NULL, NULL, 0);
