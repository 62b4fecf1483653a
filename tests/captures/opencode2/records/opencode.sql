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
INSERT INTO session_message VALUES ('msg_2c6c5cf24001hqj5EJrXNzbVdn', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'user', 4, 1798631182928, 1798631182932, '{"time":{"created":1798631182928},"text":"<<say one\\n\\ntwo>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c6c5d2c8001UQgjZAk8Gpp4XC', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 5, 1798631183084, 1798631183246, '{"time":{"created":1798631183084,"streamed":1798631183224,"completed":1798631183243},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"one\n\ntwo"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c6c5d3a1001o2w6zH2OIRcMme', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'idle', 10, 1798631183265, 1798631183275, '{"time":{"created":1798631183265},"outcome":"succeeded"}');
INSERT INTO session_message VALUES ('msg_2c6c5e051001kuFVDnnGF7kFhN', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'user', 15, 1798631186645, 1798631186652, '{"time":{"created":1798631186645},"text":"<<run touch granted>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c6c5e0f6001oN1H1ymjJ3Xary', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 16, 1798631186708, 1798631188887, '{"time":{"created":1798631186708,"streamed":1798631186835,"completed":1798631188884},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"tool","id":"call_2","name":"shell","executed":false,"state":{"status":"completed","input":{"command":"touch granted"},"content":[{"type":"text","text":"(no output)"}],"metadata":{"status":"completed","truncated":false,"exit":0}},"time":{"created":1798631186761,"ran":1798631186805,"completed":1798631188865}}],"finish":"tool-calls","rawFinish":"tool_calls","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c6c5e9db001lQ5R3F0e5ltXRK', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 23, 1798631189002, 1798631189208, '{"time":{"created":1798631189002,"streamed":1798631189184,"completed":1798631189197},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"tool said: (no output)"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c6c5eaf20012DJzWAi8Gj7Y49', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'idle', 28, 1798631189234, 1798631189248, '{"time":{"created":1798631189234},"outcome":"succeeded"}');
INSERT INTO session_message VALUES ('msg_2c6c5f481001wU4qdI2eJa0Qsv', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'user', 31, 1798631191798, 1798631191809, '{"time":{"created":1798631191798},"text":"<<run touch refused>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c6c5f52e001eHwzjiA15HJOQ1', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 32, 1798631191882, 1798631193869, '{"time":{"created":1798631191882,"streamed":1798631192013,"completed":1798631193860},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"tool","id":"call_5","name":"shell","executed":false,"state":{"status":"error","input":{"command":"touch refused"},"error":{"type":"aborted","message":"The user declined this tool call"}},"time":{"created":1798631191949,"ran":1798631192004,"completed":1798631193842}}],"finish":"error","rawFinish":"tool_calls","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"error":{"type":"aborted","message":"Step interrupted"}}');
INSERT INTO session_message VALUES ('msg_2c6c60790001Oh8UQ4b1glibUJ', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'user', 42, 1798631196682, 1798631196688, '{"time":{"created":1798631196682},"text":"<<hold never>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c6c60822001C7KDgT2UWKWZqT', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 43, 1798631196729, 1798631197146, '{"time":{"created":1798631196729,"completed":1798631197135},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[],"finish":"error","error":{"type":"aborted","message":"Step interrupted"}}');
INSERT INTO session_message VALUES ('msg_2c6c609e6001mDcV7nSggllkxt', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'idle', 45, 1798631197158, 1798631197166, '{"time":{"created":1798631197158},"outcome":"interrupted"}');
INSERT INTO session_message VALUES ('msg_2c6c61942001EfRxR9y2oqt47Z', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'user', 48, 1798631201239, 1798631201246, '{"time":{"created":1798631201239},"text":"<<fail 400>>","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c6c619f6001RV32KZodzZZ19N', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 49, 1798631201297, 1798631201333, '{"time":{"created":1798631201297,"completed":1798631201321},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[],"finish":"error","error":{"type":"provider.invalid-request","message":"the stand-in refuses","status":400,"response":{"body":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}"}}}');
INSERT INTO session_message VALUES ('msg_2c6c61a3e001oURHC1ugqUgtGF', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'idle', 51, 1798631201342, 1798631201348, '{"time":{"created":1798631201342},"outcome":"failed","error":{"type":"provider.invalid-request","message":"the stand-in refuses","status":400,"response":{"body":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}"}}}');
INSERT INTO session_message VALUES ('msg_2c6c623cc001K2N1y5BRnHYp7p', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'user', 54, 1798631203918, 1798631203920, '{"time":{"created":1798631203918},"text":"the last words","files":[],"agents":[]}');
INSERT INTO session_message VALUES ('msg_2c6c6246500163te6CkRfeWM9L', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'assistant', 55, 1798631203956, 1798631204078, '{"time":{"created":1798631203956,"streamed":1798631204058,"completed":1798631204075},"agent":"build","model":{"id":"model","providerID":"stand-in","variant":"default"},"content":[{"type":"text","text":"heard: the last words"}],"finish":"stop","rawFinish":"stop","cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}}}');
INSERT INTO session_message VALUES ('msg_2c6c624f3001tdqlr7dYv9JJRY', 'ses_d393a30f3ffeu7Kud64ReENLiR', 'idle', 60, 1798631204083, 1798631204087, '{"time":{"created":1798631204083},"outcome":"succeeded"}');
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
INSERT INTO session_v2 VALUES ('ses_d393a30f3ffeu7Kud64ReENLiR', 'ea44134aeeaabcc59969e3f759a52663ac90f268', NULL, NULL, NULL, NULL, 'calm-lagoon', '/tmp/ackmux-xxxxxx/h-api/app', '', 'A title', '2.2.5', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, 'build', '{"id":"model","providerID":"stand-in"}', 1798631182154, 1798631204075, 1798631203891, 1798631204083, NULL, 'succeeded', NULL, NULL, NULL, 0);
