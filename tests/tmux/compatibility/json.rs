//! JSON that a release has stored or sent is read by today's types, and written back with no loss.

use ackmux::api::{self, CallMode, LongRequest, Op, chat, fleet, jobs, peers, tickets};
use ackmux::model;
use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::record::fleet_tap::FleetMessage;
use super::record::socket_tap::Exchange;
use super::{Release, entries, round_trip};

type RoundTrip = fn(&Value);

/// Each JSON column: its table, its name, which rows are meant, and today's type.
const COLUMNS: &[(&str, &str, &str, RoundTrip)] = &[
    ("sessions", "record", "host IS NULL", round_trip::<model::AgentRun>),
    ("sessions", "dialog", "true", round_trip::<model::Dialog>),
    ("sessions", "leftover", "true", round_trip::<ackmux::store::StuckInput>),
    ("charters", "charter", "true", round_trip::<model::NamedSession>),
    ("messages", "manner", "true", round_trip::<model::SendOptions>),
    ("messages", "origin", "true", round_trip::<model::Origin>),
    ("messages", "changes", "changes != '[]'", round_trip::<Vec<model::TextChange>>),
    ("messages", "warnings", "true", round_trip::<Vec<String>>),
    ("messages", "progress", "true", round_trip::<ackmux::delivery::SavedDelivery>),
    ("notices", "done", "done != '[]'", round_trip::<Vec<ackmux::notify::Channel>>),
    ("tickets", "ticket", "true", round_trip::<model::Ticket>),
    ("remarks", "remark", "true", round_trip::<model::TicketInput>),
    ("posts", "deed", "true", round_trip::<model::PostAction>),
    ("memos", "memo", "key = 'place'", round_trip::<ackmux::tickets::PollPosition>),
    ("memos", "memo", "key LIKE 'binding:%'", round_trip::<ackmux::chat::Binding>),
    ("memos", "memo", "key LIKE 'dialog:%'", round_trip::<ackmux::chat::Question>),
    ("memos", "memo", "key = 'history'", round_trip::<ackmux::chat::slack::HistoryPosition>),
    ("memos", "memo", "key = 'pager'", round_trip::<i64>),
    ("jobs", "job", "true", round_trip::<model::Job>),
    ("jobs", "conduct", "true", round_trip::<model::JobControl>),
    ("verdicts", "report", "true", round_trip::<model::DriftReport>),
    ("inbox", "letter", "true", round_trip::<ackmux::chat::InboxItem>),
    ("outbox", "item", "true", round_trip::<ackmux::chat::OutboxItem>),
    ("letters", "scene", "true", round_trip::<model::PaneStatus>),
    ("arrivals", "ending", "true", round_trip::<model::RemoteReceipt>),
    ("hosts", "roster", "true", round_trip::<Vec<api::SessionInfo>>),
];

#[test]
fn each_json_column_of_the_store() {
    for release in Release::all() {
        let copy = tempfile::tempdir().unwrap();
        std::fs::copy(release.0.join("store.db"), copy.path().join("store.db")).unwrap();
        let db = Connection::open(copy.path().join("store.db")).unwrap();
        for (table, column, rows, round_trip) in COLUMNS {
            let sql = format!("SELECT {column} FROM {table} WHERE {column} NOT NULL AND {rows}");
            let mut query = db.prepare(&sql).unwrap();
            let texts = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
            let values: Vec<Value> =
                texts.map(|text| serde_json::from_str(&text.unwrap()).unwrap()).collect();
            assert!(!values.is_empty(), "nothing was recorded for {sql}");
            values.iter().for_each(round_trip);
        }
    }
}

#[test]
fn each_recipe_file() {
    for release in Release::all() {
        let files = entries(&release.0.join("files/home/state/recipes"));
        assert!(!files.is_empty());
        for file in files {
            let value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            match file.file_name().unwrap().to_string_lossy().starts_with("job-") {
                true => round_trip::<model::Environment>(&value),
                false => round_trip::<model::LaunchCommand>(&value),
            }
        }
    }
}

#[test]
fn each_fleet_message() {
    for message in Release::all().iter().flat_map(|all| all.json::<Vec<FleetMessage>>("fleet.json"))
    {
        let FleetMessage { kind, body, reply } = &message;
        match kind.as_str() {
            "letter" => round_trip::<model::RemoteMessage>(body),
            "report" => round_trip::<Vec<model::RemoteReceipt>>(body),
            "pulse" => round_trip::<i64>(body),
            "call" => fleet_call(body, reply),
            _ => panic!("a fleet message of the kind {kind}"),
        }
    }
}

fn fleet_call(call: &Value, reply: &Value) {
    use fleet::RemoteOp;
    use model::Result;
    round_trip::<ackmux::fleet::Call>(call);
    let check_reply: RoundTrip = match serde_json::from_value(call.clone()).unwrap() {
        ackmux::fleet::Call::Clock => round_trip::<Result<jiff::Timestamp>>,
        ackmux::fleet::Call::Version => round_trip::<Result<String>>,
        ackmux::fleet::Call::Roster { .. } => round_trip::<Result<Vec<api::SessionInfo>>>,
        ackmux::fleet::Call::Ask { request, .. } => {
            round_trip::<fleet::RemoteCall>(&request);
            match serde_json::from_value::<fleet::RemoteCall>(request).unwrap().op {
                RemoteOp::Explain => round_trip::<Result<api::Explanation>>,
                RemoteOp::Read { .. } => round_trip::<Result<api::Text>>,
                RemoteOp::WatchScreen { .. } => round_trip::<Result<api::ScreenUpdate>>,
                RemoteOp::Wait { .. } => round_trip::<Result<api::Waited>>,
                RemoteOp::Answer(_) => round_trip::<Result<api::Answered>>,
                RemoteOp::Spawn(_) => round_trip::<Result<Option<api::Spawned>>>,
                RemoteOp::Stop { .. } => round_trip::<Result<Option<model::Stopped>>>,
                RemoteOp::Log { .. } => round_trip::<Result<model::LogPage>>,
                RemoteOp::MarkRead => round_trip::<Result<()>>,
                RemoteOp::Interrupt => round_trip::<Result<api::Interrupted>>,
                RemoteOp::Resume { .. } => round_trip::<Result<Option<api::Resumed>>>,
                RemoteOp::WatchJob { .. } => round_trip::<Result<jobs::JobUpdate>>,
                RemoteOp::RunJob(_) | RemoteOp::CancelJob(_) | RemoteOp::ApproveJob(_) => {
                    round_trip::<Result<model::Job>>
                }
            }
        }
    };
    check_reply(reply);
}

fn types<Request, Reply>(exchange: &Exchange)
where
    Request: Serialize + DeserializeOwned,
    Reply: Serialize + DeserializeOwned,
{
    round_trip::<Request>(&exchange.request);
    match exchange.status {
        200 => round_trip::<Reply>(&exchange.reply),
        _ => round_trip::<api::Failure>(&exchange.reply),
    }
}

type CheckExchange = fn(&Exchange);

const fn route<O: Op>() -> (&'static str, CheckExchange) {
    match O::MODE {
        CallMode::LongRunning => (O::PATH, types::<LongRequest<O>, Option<O::Reply>>),
        CallMode::Repeatable | CallMode::Once => (O::PATH, types::<O, O::Reply>),
    }
}

/// Each released route under `/own`, with today's types of its request and reply.
pub const ROUTES: &[(&str, CheckExchange)] = &[
    (api::HANDSHAKE_PATH, types::<(), api::DaemonInfo>),
    (api::HEALTH_PATH, types::<(), ()>),
    (api::QUIT_PATH, types::<(), ()>),
    route::<api::Reload>(),
    route::<api::SendMessage>(),
    route::<api::Status>(),
    route::<api::CancelMessage>(),
    route::<api::Resend>(),
    route::<api::MarkSeen>(),
    route::<api::ListQueue>(),
    route::<api::ListSessions>(),
    route::<api::Explain>(),
    route::<api::Read>(),
    route::<api::Wait>(),
    route::<api::Answer>(),
    route::<api::Interrupt>(),
    route::<api::ListEvents>(),
    route::<api::Spawn>(),
    route::<api::Adopt>(),
    route::<api::Resume>(),
    route::<api::Stop>(),
    route::<api::Remove>(),
    route::<api::Protect>(),
    route::<api::Submit>(),
    route::<api::RunTriage>(),
    route::<tickets::ShowGithub>(),
    route::<tickets::CheckRepo>(),
    route::<tickets::PostReply>(),
    route::<tickets::Replay>(),
    route::<chat::ListBridges>(),
    route::<chat::CheckChat>(),
    route::<fleet::ShowFleet>(),
    route::<api::WatchScreen>(),
    route::<api::ListRecent>(),
    route::<peers::IdentifyPeer>(),
    route::<peers::FindByKey>(),
    route::<peers::CheckPeer>(),
    route::<peers::EndPeerWait>(),
    route::<jobs::RunJob>(),
    route::<jobs::ListJobs>(),
    route::<jobs::ShowJob>(),
    route::<jobs::MarkJobSeen>(),
    route::<jobs::JobParties>(),
    route::<jobs::CancelJob>(),
    route::<jobs::ApproveJob>(),
    route::<jobs::ReportOnJob>(),
    route::<jobs::CheckDrift>(),
    route::<jobs::ShowSpend>(),
];

/// An `ackmux mcp` or a supervisor that outlives an upgrade goes on calling these routes.
#[test]
fn each_request_and_reply_on_the_socket() {
    for exchange in Release::all().iter().flat_map(|all| all.json::<Vec<Exchange>>("own.json")) {
        let known = ROUTES.iter().find(|(route, _)| *route == exchange.route);
        known.unwrap_or_else(|| panic!("{} is gone", exchange.route)).1(&exchange);
    }
}
