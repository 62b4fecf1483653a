PRAGMA foreign_keys = OFF;
CREATE TABLE `message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
INSERT INTO message VALUES ('msg_2c6c46da00010UgKLVhIa4W8QK', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631091616, 1798631093143, '{"role":"user","time":{"created":1798631091616},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c6c46e7d001Eldv6flzahJPts', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631091837, 1798631092937, '{"parentID":"msg_2c6c46da00010UgKLVhIa4W8QK","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631091837,"completed":1798631092932},"finish":"stop"}');
INSERT INTO message VALUES ('msg_2c6c47b61001b3usa0CTDQtw0l', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631095137, 1798631098437, '{"role":"user","time":{"created":1798631095137},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c6c47be1001lssyUrMn2t4tMv', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631095265, 1798631098070, '{"parentID":"msg_2c6c47b61001b3usa0CTDQtw0l","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631095265,"completed":1798631098068},"finish":"tool-calls"}');
INSERT INTO message VALUES ('msg_2c6c486f9001KpGNo1dcLSo6Z9', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631098105, 1798631098335, '{"parentID":"msg_2c6c47b61001b3usa0CTDQtw0l","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631098105,"completed":1798631098326},"finish":"stop"}');
INSERT INTO message VALUES ('msg_2c6c49005001G55HIOpO4khRr9', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631100421, 1798631102452, '{"role":"user","time":{"created":1798631100421},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c6c49055001mkErOgRVVyoPeP', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631100501, 1798631102409, '{"parentID":"msg_2c6c49005001G55HIOpO4khRr9","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631100501,"completed":1798631102408},"finish":"tool-calls"}');
INSERT INTO message VALUES ('msg_2c6c4a025001yn7Rzyq4K91S8K', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631104549, 1798631104646, '{"role":"user","time":{"created":1798631104549},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c6c4a059001Y364ohrp8o3AJG', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631104602, 1798631104882, '{"parentID":"msg_2c6c4a025001yn7Rzyq4K91S8K","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631104602,"completed":1798631104880},"error":{"name":"MessageAbortedError","data":{"message":"Aborted"}}}');
INSERT INTO message VALUES ('msg_2c6c4afa1001ko7wfGQq7LZSDO', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631108513, 1798631108566, '{"role":"user","time":{"created":1798631108513},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c6c4afb6001IOyIuJWbEFR0Zb', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631108534, 1798631108613, '{"parentID":"msg_2c6c4afa1001ko7wfGQq7LZSDO","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631108534,"completed":1798631108604},"error":{"name":"APIError","data":{"message":"the stand-in refuses","statusCode":400,"isRetryable":false,"responseHeaders":{"content-length":"90","content-type":"application/json","date":"Wed, 30 Dec 2026 11:45:08 GMT","x-should-retry":"false"},"responseBody":"{\"error\":{\"message\":\"the stand-in refuses\",\"type\":\"invalid_request_error\"},\"type\":\"error\"}","metadata":{"url":"http://127.0.0.1:33463/v1/chat/completions"}}}}');
INSERT INTO message VALUES ('msg_2c6c4b819001pp7zwoKuyRcsnt', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631110681, 1798631110865, '{"role":"user","time":{"created":1798631110681},"agent":"build","model":{"providerID":"stand-in","modelID":"model"},"summary":{"diffs":[]}}');
INSERT INTO message VALUES ('msg_2c6c4b83d001mmzrXwMITNDewk', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631110718, 1798631110818, '{"parentID":"msg_2c6c4b819001pp7zwoKuyRcsnt","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/tmp/ackmux-xxxxxx/h-api/app","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"model","providerID":"stand-in","time":{"created":1798631110718,"completed":1798631110817},"finish":"stop"}');
CREATE TABLE `part` (
          `id` text PRIMARY KEY,
          `message_id` text NOT NULL,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_part_message_id_message_id_fk` FOREIGN KEY (`message_id`) REFERENCES `message`(`id`) ON DELETE CASCADE
        );
INSERT INTO part VALUES ('prt_2c6c46dac001PK0TJ9SimY4T1E', 'msg_2c6c46da00010UgKLVhIa4W8QK', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631091669, 1798631091689, '{"type":"text","text":"<<say one\\n\\ntwo>>"}');
INSERT INTO part VALUES ('prt_2c6c47288001y6OxFQLMRdpV6K', 'msg_2c6c46e7d001Eldv6flzahJPts', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631092872, 1798631092874, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c6c472900014NXnyRsy2zdJwv', 'msg_2c6c46e7d001Eldv6flzahJPts', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631092880, 1798631092888, '{"type":"text","text":"one\n\ntwo","time":{"start":1798631092880,"end":1798631092885}}');
INSERT INTO part VALUES ('prt_2c6c472a00015mcWL0TXT5z8O4', 'msg_2c6c46e7d001Eldv6flzahJPts', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631092896, 1798631092900, '{"reason":"stop","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c6c47b6b00133v64dTbIpLZdm', 'msg_2c6c47b61001b3usa0CTDQtw0l', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631095161, 1798631095176, '{"type":"text","text":"<<run touch granted>>"}');
INSERT INTO part VALUES ('prt_2c6c47cb9001stHZp73L2yaSND', 'msg_2c6c47be1001lssyUrMn2t4tMv', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631095481, 1798631095492, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c6c47cd4001llguOcrk6Xx6Um', 'msg_2c6c47be1001lssyUrMn2t4tMv', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631095508, 1798631097985, '{"type":"tool","tool":"bash","callID":"call_2","state":{"status":"completed","input":{"command":"touch granted","description":"To test"},"output":"(no output)","metadata":{"output":"(no output)","exit":0,"truncated":false},"title":"touch granted","time":{"start":1798631095598,"end":1798631097965}}}');
INSERT INTO part VALUES ('prt_2c6c486910019Yulfmvf5PfuZo', 'msg_2c6c47be1001lssyUrMn2t4tMv', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631098001, 1798631098002, '{"reason":"tool-calls","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c6c48770001I9XLSFmX0uvOKd', 'msg_2c6c486f9001KpGNo1dcLSo6Z9', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631098224, 1798631098239, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c6c48788001uodZWnR3Mibz3G', 'msg_2c6c486f9001KpGNo1dcLSo6Z9', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631098248, 1798631098284, '{"type":"text","text":"tool said: (no output)","time":{"start":1798631098248,"end":1798631098269}}');
INSERT INTO part VALUES ('prt_2c6c487b6001WJzHjqbq02g2Yw', 'msg_2c6c486f9001KpGNo1dcLSo6Z9', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631098294, 1798631098300, '{"reason":"stop","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c6c49006001vMZmAbDpiGGziB', 'msg_2c6c49005001G55HIOpO4khRr9', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631100449, 1798631100457, '{"type":"text","text":"<<run touch refused>>"}');
INSERT INTO part VALUES ('prt_2c6c490c7001jf0U0Njc7qZ1wA', 'msg_2c6c49055001mkErOgRVVyoPeP', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631100615, 1798631100617, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c6c490d80017xgOrjw8d1bhx6', 'msg_2c6c49055001mkErOgRVVyoPeP', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631100632, 1798631102365, '{"type":"tool","tool":"bash","callID":"call_5","state":{"status":"error","input":{"command":"touch refused","description":"To test"},"error":"The user rejected permission to use this specific tool call.","time":{"start":1798631100686,"end":1798631102358}}}');
INSERT INTO part VALUES ('prt_2c6c497ad001OcVkxSTrdd1Bay', 'msg_2c6c49055001mkErOgRVVyoPeP', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631102381, 1798631102385, '{"reason":"tool-calls","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
INSERT INTO part VALUES ('prt_2c6c4a026001pmbp66iu9GNoUC', 'msg_2c6c4a025001yn7Rzyq4K91S8K', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631104564, 1798631104566, '{"type":"text","text":"<<hold never>>"}');
INSERT INTO part VALUES ('prt_2c6c4afa2001lsyKGl5wtZT6uh', 'msg_2c6c4afa1001ko7wfGQq7LZSDO', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631108517, 1798631108518, '{"type":"text","text":"<<fail 400>>"}');
INSERT INTO part VALUES ('prt_2c6c4b81a001MNB5doPQOFm57I', 'msg_2c6c4b819001pp7zwoKuyRcsnt', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631110686, 1798631110692, '{"type":"text","text":"the last words"}');
INSERT INTO part VALUES ('prt_2c6c4b87b001TNHDIbWwAa57Nk', 'msg_2c6c4b83d001mmzrXwMITNDewk', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631110779, 1798631110782, '{"type":"step-start"}');
INSERT INTO part VALUES ('prt_2c6c4b884001FmUQdgmqLbdUsP', 'msg_2c6c4b83d001mmzrXwMITNDewk', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631110788, 1798631110804, '{"type":"text","text":"heard: the last words","time":{"start":1798631110788,"end":1798631110798}}');
INSERT INTO part VALUES ('prt_2c6c4b897001cMviQxUwoS0prc', 'msg_2c6c4b83d001mmzrXwMITNDewk', 'ses_d393b92f9ffezS5Z7fKJKTPOBw', 1798631110807, 1798631110813, '{"reason":"stop","type":"step-finish","tokens":{"input":0,"output":0,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0}');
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
INSERT INTO session VALUES ('ses_d393b92f9ffezS5Z7fKJKTPOBw', 'global', NULL, NULL, 'witty-sailor', '/tmp/ackmux-xxxxxx/h-api/app', 'tmp/ackmux-xxxxxx/h-api/app', 'A title', '1.19.5', NULL, 0, 0, 0, NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, NULL, 'build', '{"id":"model","providerID":"stand-in"}', 1798631091462, 1798631110843, NULL, NULL);
