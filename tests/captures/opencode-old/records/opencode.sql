PRAGMA foreign_keys = OFF;
CREATE TABLE `message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
INSERT INTO message VALUES ('msg_2c5f323f1001X4Nx84QKLqzYkK', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617375729, 1798617376359, '{"role":"user","time":{"created":1798617375729},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c5f32452001CLgxNj0GQvM09c', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617375826, 1798617376296, '{"parentID":"msg_2c5f323f1001X4Nx84QKLqzYkK","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617375826,"completed":1798617376294},"finish":"stop"}');
INSERT INTO message VALUES ('msg_2c5f32e4a0010Fw6iePep3D96g', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617378378, 1798617381195, '{"role":"user","time":{"created":1798617378378},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c5f32e90001aBXokSHOPZdo2W', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617378448, 1798617380873, '{"parentID":"msg_2c5f32e4a0010Fw6iePep3D96g","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617378448,"completed":1798617380871},"finish":"tool-calls"}');
INSERT INTO message VALUES ('msg_2c5f3380e001g7jw47b1PxKf4d', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617380878, 1798617381105, '{"parentID":"msg_2c5f32e4a0010Fw6iePep3D96g","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617380878,"completed":1798617381103},"finish":"stop"}');
INSERT INTO message VALUES ('msg_2c5f3411a0015w7CJCB6DZmvIN', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617383194, 1798617384608, '{"role":"user","time":{"created":1798617383194},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c5f34138001CTmSxsbaR3l2s5', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617383224, 1798617384573, '{"parentID":"msg_2c5f3411a0015w7CJCB6DZmvIN","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617383224,"completed":1798617384565},"finish":"tool-calls"}');
INSERT INTO message VALUES ('msg_2c5f34e6e001qIM7Kp461C3blV', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617386606, 1798617386696, '{"role":"user","time":{"created":1798617386606},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c5f34e95001p8VEtUUkYRQr0K', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617386646, 1798617388163, '{"parentID":"msg_2c5f34e6e001qIM7Kp461C3blV","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617386646,"completed":1798617388161},"error":{"name":"MessageAbortedError","data":{"message":"Aborted"}}}');
INSERT INTO message VALUES ('msg_2c5f364c9001YR34eicKAFoTc5', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617392329, 1798617392574, '{"role":"user","time":{"created":1798617392329},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c5f3651f001lZ5GG3lr34OXai', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617392415, 1798617392817, '{"parentID":"msg_2c5f364c9001YR34eicKAFoTc5","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617392415,"completed":1798617392774},"error":{"name":"APIError","data":{"message":"the stand-in refuses","statusCode":400,"isRetryable":false,"responseHeaders":{"content-length":"90","content-type":"application/json","date":"Wed, 30 Dec 2026 07:56:32 GMT","x-should-retry":"false"},"responseBody":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}","metadata":{"url":"http://127.0.0.1:44457/v1/chat/completions"}}}}');
INSERT INTO message VALUES ('msg_2c5f3709b0010v2BLXCUzMWy9r', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617395355, 1798617396146, '{"role":"user","time":{"created":1798617395355},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c5f37157001gsv1LMySmSEMSW', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617395543, 1798617396078, '{"parentID":"msg_2c5f3709b0010v2BLXCUzMWy9r","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798617395543,"completed":1798617396070},"finish":"stop"}');
CREATE TABLE `part` (
          `id` text PRIMARY KEY,
          `message_id` text NOT NULL,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_part_message_id_message_id_fk` FOREIGN KEY (`message_id`) REFERENCES `message`(`id`) ON DELETE CASCADE
        );
INSERT INTO part VALUES ('prt_2c5f323f3001stUaiQMEMCg9IH', 'msg_2c5f323f1001X4Nx84QKLqzYkK', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617375758, 1798617375765, '{"type":"text","text":"<<say one\\n\\ntwo>>"}');
INSERT INTO part VALUES ('prt_2c5f325f0001363jmvIAiiqT9E', 'msg_2c5f32452001CLgxNj0GQvM09c', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617376241, 1798617376243, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c5f325f6001xwomvKfmE3q7nY', 'msg_2c5f32452001CLgxNj0GQvM09c', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617376246, 1798617376259, '{"type":"text","text":"one\n\ntwo","time":{"start":1798617376246,"end":1798617376255}}');
INSERT INTO part VALUES ('prt_2c5f3260b0016UfEgX6niCUV1H', 'msg_2c5f32452001CLgxNj0GQvM09c', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617376267, 1798617376273, '{"reason":"stop","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c5f32e4b001p9BK6xcJ7mlGBC', 'msg_2c5f32e4a0010Fw6iePep3D96g', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617378391, 1798617378410, '{"type":"text","text":"<<run touch granted>>"}');
INSERT INTO part VALUES ('prt_2c5f32f44001qHpeNbvPI3OvWs', 'msg_2c5f32e90001aBXokSHOPZdo2W', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617378628, 1798617378638, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c5f32f57001t8zvpAUKrcpl9z', 'msg_2c5f32e90001aBXokSHOPZdo2W', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617378648, 1798617380847, '{"type":"tool","tool":"bash","callID":"call_2","state":{"status":"completed","input":{"command":"touch granted","description":"To test"},"output":"(no output)","metadata":{"output":"(no output)","exit":0,"truncated":false},"title":"touch granted","time":{"start":1798617380763,"end":1798617380836}}}');
INSERT INTO part VALUES ('prt_2c5f337f5001cj4qCkxd66f64Q', 'msg_2c5f32e90001aBXokSHOPZdo2W', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617380853, 1798617380855, '{"reason":"tool-calls","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c5f338ab001yYGE2aZYLtHN2p', 'msg_2c5f3380e001g7jw47b1PxKf4d', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617381035, 1798617381044, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c5f338bb0016y0yqDKqXc5K8x', 'msg_2c5f3380e001g7jw47b1PxKf4d', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617381052, 1798617381071, '{"type":"text","text":"tool said: (no output)","time":{"start":1798617381052,"end":1798617381067}}');
INSERT INTO part VALUES ('prt_2c5f338d40014S5DOrrRbigvGo', 'msg_2c5f3380e001g7jw47b1PxKf4d', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617381081, 1798617381082, '{"reason":"stop","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c5f3411a002FbJdUmblkpqgip', 'msg_2c5f3411a0015w7CJCB6DZmvIN', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617383202, 1798617383203, '{"type":"text","text":"<<run touch refused>>"}');
INSERT INTO part VALUES ('prt_2c5f3419000121ylETXznW4GyM', 'msg_2c5f34138001CTmSxsbaR3l2s5', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617383312, 1798617383318, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c5f34198001Y537XcEyPzHRIx', 'msg_2c5f34138001CTmSxsbaR3l2s5', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617383320, 1798617384536, '{"type":"tool","tool":"bash","callID":"call_5","state":{"status":"error","input":{"command":"touch refused","description":"To test"},"error":"The user rejected permission to use this specific tool call.","time":{"start":1798617383339,"end":1798617384533}}}');
INSERT INTO part VALUES ('prt_2c5f3465f001KIlPOHXGSbcRRm', 'msg_2c5f34138001CTmSxsbaR3l2s5', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617384543, 1798617384552, '{"reason":"tool-calls","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c5f34e6f001VdIxX6fS7zJ1oK', 'msg_2c5f34e6e001qIM7Kp461C3blV', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617386616, 1798617386623, '{"type":"text","text":"<<pause never>>"}');
INSERT INTO part VALUES ('prt_2c5f34f300019YlWd03tGWUNJU', 'msg_2c5f34e95001p8VEtUUkYRQr0K', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617386800, 1798617386807, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c5f34f3c001u76jbQbQJWIOHj', 'msg_2c5f34e95001p8VEtUUkYRQr0K', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617386812, 1798617388141, '{"type":"text","text":"first half\n\n","time":{"start":1798617386812,"end":1798617388118}}');
INSERT INTO part VALUES ('prt_2c5f364c9002xYx8PPO21cT1v6', 'msg_2c5f364c9001YR34eicKAFoTc5', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617392349, 1798617392351, '{"type":"text","text":"<<fail 400>>"}');
INSERT INTO part VALUES ('prt_2c5f3709b002P46FATyzN17YlZ', 'msg_2c5f3709b0010v2BLXCUzMWy9r', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617395364, 1798617395379, '{"type":"text","text":"the last words"}');
INSERT INTO part VALUES ('prt_2c5f372f90016sBcrAOwnFzcuy', 'msg_2c5f37157001gsv1LMySmSEMSW', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617395969, 1798617395985, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c5f37320001OGH4pYP9l0dxAB', 'msg_2c5f37157001gsv1LMySmSEMSW', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617396001, 1798617396037, '{"type":"text","text":"heard: the last words","time":{"start":1798617396001,"end":1798617396028}}');
INSERT INTO part VALUES ('prt_2c5f3734a001AOmGhLwkxmo5Hg', 'msg_2c5f37157001gsv1LMySmSEMSW', 'ses_d3a0cdc83ffegcmSradePwQlvo', 1798617396042, 1798617396053, '{"reason":"stop","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
CREATE TABLE `session_message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `type` text NOT NULL,
          `seq` integer NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_session_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
CREATE TABLE `session` (
          `id` text PRIMARY KEY,
          `project_id` text NOT NULL,
          `workspace_id` text,
          `parent_id` text,
          `slug` text NOT NULL,
          `directory` text NOT NULL,
          `path` text,
          `title` text NOT NULL,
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
          `time_compacting` integer,
          `time_archived` integer,
          CONSTRAINT `fk_session_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
INSERT INTO session VALUES ('ses_d3a0cdc83ffegcmSradePwQlvo', 'global', NULL, NULL, 'quiet-panda', '/tmp/ackmux-xxxxxx/h-api/app', 'tmp/ackmux-xxxxxx/h-api/app', 'A title', '1.17.11', NULL, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, 'build', '{"id":"model","providerID":"stand-in"}', 1798617375612, 1798617396103, NULL, NULL);
