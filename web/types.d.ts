// The JSON of the routes under /v1, as far as the page reads it. /v1/openapi.json describes each field.

type Child = Node | string | null | undefined | false;
type Tone = "neutral" | "good" | "busy" | "attention" | "bad";
type Timestamp = string;

interface Failure {
  kind: string;
  message: string;
  hints: string[];
  screen?: string;
}

interface Device {
  id: string;
  name: string;
  access: "full" | "read_only";
}

interface DialogOption {
  label: string;
  description: string | null;
  checked: boolean | null;
  free_text: boolean;
}

interface Dialog {
  id: string;
  question: string;
  detail: string;
  options: DialogOption[];
}

interface DialogAnswer {
  labels?: string[];
  text?: string;
  dismiss?: boolean;
}

interface DiffStat {
  files: number;
  added: number;
  deleted: number;
}

interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  priced_cost_usd: number;
  unpriced_models: string[];
}

interface Notice {
  id: number;
  kind: string;
  message: string | null;
}

/** What a request needs to reach a session. */
interface SessionAddress {
  id: number;
  shown_name: string;
  target: string;
  /** Without it, the daemon's own tmux server. */
  socket?: string;
}

interface Session extends SessionAddress {
  agent: string;
  state: "starting" | "idle" | "working" | "blocked" | "limited" | "exited" | "unknown";
  since: Timestamp;
  changed_at: Timestamp;
  dialog: Dialog | null;
  folder: string;
  queued: number;
  notices: Notice[];
  limit: { cause: "usage" | "logged_out"; until: Timestamp | null } | null;
  origin: "spawned" | "adopted" | null;
  course: string | null;
  branch: string | null;
  base: string | null;
  changes: DiffStat | null;
  host: { name: string; online: boolean; heard_at: Timestamp } | null;
  unread: boolean;
  usage: (Usage & { context_percent: number | null }) | null;
  needs_person: boolean;
  lost_messages: number;
  note: string | null;
}

interface Receipt {
  id: string;
  session: string;
  session_id: number;
  state: "queued" | "sending" | "accepted" | "delivered" | "failed" | "unknown" | "cancelled";
  proof: "transcript" | "screen" | null;
  reason: string | null;
  warnings: string[];
  key: string | null;
  bytes: number;
  created_at: Timestamp;
  due_at: Timestamp | null;
  attachments: { name: string; arrived_as: "picture" | "path" | "missing" | "unknown" | null }[];
}

interface Message {
  receipt: Receipt;
  start: string;
  entry: string | null;
  next_step: "wait" | "unblock" | "resume" | "resend" | "look_first" | null;
  why: string | null;
}

interface Merge {
  id: string;
  session: string;
  into: string;
  check: string | null;
  state: "waiting" | "checking" | "fixing" | "moving" | "cleaning_up" | "merged" | "error" | "cancelled";
  detail: string | null;
  output: string | null;
  commit: string | null;
  previous: string | null;
  warnings: string[];
}

interface SessionDetails {
  id: number;
  messages: Message[];
  merge: Merge | null;
  pull_request: { url: string; stage: string | null } | null;
}

interface Overview {
  digest: string;
  sessions: Session[];
  details: SessionDetails | null;
}

interface SpawnChoices {
  projects: { folder: string; is_repository: boolean; agent: string | null }[];
  agents: string[];
}

interface LogEntry {
  id: string;
  at: Timestamp | null;
  kind: "prompt" | "command" | "reply" | "tool" | "interrupted" | "error";
  text: string;
  tool: string | null;
  input?: string;
  pictures: number;
  cut_bytes: number;
  receipt: Receipt | null;
}

interface MarkdownElement {
  kind:
    | "paragraph"
    | "heading"
    | "quote"
    | "code_block"
    | "list"
    | "ordered_list"
    | "item"
    | "table"
    | "table_head"
    | "row"
    | "cell"
    | "emphasis"
    | "strong"
    | "strikethrough"
    | "code"
    | "link"
    | "rule"
    | "line_break";
  value?: string;
  children: MarkdownNode[];
}
type MarkdownNode = string | MarkdownElement;

interface LogPage {
  conversation: string | null;
  entries: LogEntry[];
  earlier: string | null;
  next: string;
  markdown: Record<string, MarkdownNode[]>;
}

interface Token {
  kind: string;
  text: string;
}

type TerminalColour = number | [number, number, number];

interface ScreenRun {
  text: string;
  foreground?: TerminalColour;
  background?: TerminalColour;
  effects: ("bold" | "dim" | "italic" | "underlined" | "reversed")[];
}

interface ChangedFile {
  path: string;
  old_path: string | null;
  status: "added" | "modified" | "deleted" | "renamed";
  added: number | null;
  deleted: number | null;
}

interface Diff {
  branch: string;
  base: string | null;
  commits: { id: string; subject: string }[];
  stat: DiffStat;
  files: ChangedFile[];
  patch: string | null;
  truncated: boolean;
}

interface Job {
  id: string;
  session: string;
  session_id: number | null;
  state:
    | "waiting"
    | "preparing"
    | "halted"
    | "queued"
    | "running"
    | "checking"
    | "completed"
    | "error"
    | "cancelled";
  detail: string | null;
  unknown: boolean;
  check: string | null;
  check_output: string | null;
  reply: string | null;
  report: string | null;
  asking: string | null;
  created_at: Timestamp;
  ended_at: Timestamp | null;
}

interface Schedule {
  id: string;
  session: string;
  session_id: number;
  text: string;
  every_seconds?: number;
  cron?: string;
  zone?: string | null;
  next_at: Timestamp;
  sent: number;
}

interface UsageRow extends Usage {
  session: string | null;
  session_id: number | null;
  day: string;
  requests: number;
}

interface UsageReport {
  rows: UsageRow[];
  prices_date: string;
  agents_without_usage: string[];
}

interface SearchHit {
  session: string | null;
  session_id: number | null;
  conversation: string;
  at: Timestamp | null;
  kind: LogEntry["kind"];
  line: string;
}

// The browser's Trusted Types, which TypeScript's own declarations lack.
interface Window {
  trustedTypes?: {
    createPolicy(
      name: string,
      rules: { createScriptURL(url: string): string },
    ): { createScriptURL(url: string): string };
  };
}
