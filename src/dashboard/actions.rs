//! Runs the actions that keys ask for, and describes their outcomes.

use std::path::{Path, PathBuf};

use futures_util::future::join_all;

use super::editor::{Editor, SessionForm};
use crate::api::history::ShowLog;
use crate::api::jobs::CancelJob;
use crate::api::merges::StartMerge;
use crate::api::{
    Answer, Answered, CancelMessage, Client, Interrupt, MarkRead, ReadTurn, Remove, Resend, Resume,
    SendMessage, SessionInfo, Spawn, Stop, Target,
};
use crate::model::{
    DialogAnswer, Environment, Error, ErrorKind, JobId, LogPage, LogRange, MergeId, MergeOptions,
    MessageId, MessageState, RemoveOptions, RequestId, Result, SessionId, SpawnRequest,
    StartOptions,
};

/// How many entries of a conversation are loaded at a time.
pub const LOG_PAGE: u32 = 100;

pub enum Action {
    Send(Vec<SessionInfo>, Editor),
    Spawn(Box<SessionForm>),
    OnSessions(SessionAction, Vec<SessionInfo>),
    Answer(Target, DialogAnswer),
    Cancel(MessageId),
    Resend(MessageId),
    CancelJob(JobId),
    MarkRead(SessionId),
    /// Loads the part of a conversation before this cursor.
    LoadEarlier(SessionId, String),
}

#[derive(Clone, Copy, strum::Display)]
pub enum SessionAction {
    Interrupt,
    Stop,
    Resume,
    Remove,
    Merge,
}

#[derive(Default)]
pub struct Outcome {
    /// One line for each session that the action was about.
    pub lines: Vec<String>,
    pub has_failure: bool,
    /// The merges that the action has started. They go on in the daemon.
    pub merges: Vec<MergeId>,
    pub payload: Option<Payload>,
}

pub enum Payload {
    /// What the person has typed for an action that has failed, so that it is not lost.
    Message(Editor),
    Form(Box<SessionForm>),
    /// The part of a conversation before this cursor.
    Earlier(String, LogPage),
}

impl Outcome {
    fn add(&mut self, result: Result<String>) {
        self.has_failure |= result.is_err();
        self.lines.push(result.unwrap_or_else(|error| {
            match error.kind {
                ErrorKind::Unconfirmed => format!("the action may have been done: {error}"),
                _ => [format!("error: {error}")]
                    .into_iter()
                    .chain(error.hints)
                    .collect::<Vec<_>>()
                    .join("; "),
            }
        }));
    }
}

impl Action {
    pub async fn run(self, client: &Client, socket: &Path) -> Outcome {
        let mut outcome = Outcome::default();
        match self {
            Self::Send(sessions, editor) => {
                let results =
                    join_all(sessions.iter().map(|to| send(client, to, editor.text()))).await;
                let is_unsent = |result: &Result<_>| {
                    result.as_ref().is_err_and(|error| error.kind != ErrorKind::Unconfirmed)
                };
                outcome.payload = results.iter().all(is_unsent).then_some(Payload::Message(editor));
                results.into_iter().for_each(|result| outcome.add(result));
            }
            Self::Spawn(form) => {
                outcome.add(spawn(client, socket, &form).await);
                outcome.payload = outcome.has_failure.then_some(Payload::Form(form));
            }
            Self::OnSessions(action, sessions) => {
                let run = async |session| {
                    let merge = MergeId::generate();
                    (action.run(client, session, merge.clone()).await, merge)
                };
                for (result, merge) in join_all(sessions.iter().map(run)).await {
                    outcome.merges.extend(
                        (matches!(action, SessionAction::Merge) && result.is_ok()).then_some(merge),
                    );
                    outcome.add(result);
                }
            }
            Self::Answer(target, answer) => {
                let answered = client.call(&Answer { target: target.into(), answer }).await;
                outcome.add(answered.map(|Answered { session, dialog, labels, .. }| {
                    format!("answered {session}: {} {}", dialog.question, labels.join(", "))
                }));
            }
            Self::Cancel(id) => outcome.add(cancel(client, id).await),
            Self::Resend(of) => {
                let request = Resend { of, id: MessageId::generate(), to: None, caller_pane: None };
                let receipt = client
                    .call(&request)
                    .await
                    .map_err(|error| with_message_id(&request.id, error));
                outcome.add(receipt.map(|receipt| format!("stored again as {}", receipt.id)));
            }
            Self::CancelJob(id) => {
                outcome.add(
                    client
                        .call(&CancelJob(id))
                        .await
                        .map(|job| format!("job {} is {}", job.id, job.state)),
                );
            }
            // An error only leaves the session marked as finished.
            Self::MarkRead(id) => {
                _ = client.call(&MarkRead { turn: ReadTurn::LastOf(id.into()), caller: None }).await
            }
            Self::LoadEarlier(id, cursor) => {
                let range = LogRange::Last { count: LOG_PAGE, before: Some(cursor.clone()) };
                let request = ShowLog {
                    target: id.into(),
                    conversation: None,
                    range,
                    hold: Default::default(),
                };
                match client.call(&request).await {
                    Ok(page) => outcome.payload = Some(Payload::Earlier(cursor, page)),
                    Err(error) => outcome.add(Err(error)),
                }
            }
        }
        outcome
    }
}

impl SessionAction {
    /// `merge` is the id for the merge, if the action starts one.
    async fn run(self, client: &Client, session: &SessionInfo, merge: MergeId) -> Result<String> {
        let (name, target) = (session.shown_name(), session.id.into());
        Ok(match self {
            Self::Interrupt => client.call(&Interrupt(target)).await?.headline(),
            Self::Stop => client
                .call(&Stop { target, dismiss_dialog: false })
                .await
                .map(|_| format!("stopped {name}"))?,
            Self::Resume => {
                let resumed =
                    client.call(&Resume { target, fresh: false, start: start_options() }).await?;
                format!("{name} is running, and is {}", resumed.session.state)
            }
            // A removal goes by the name, and another session on this machine may have that name.
            Self::Remove if session.named_by.is_none() || session.host.is_some() => {
                return Err(ErrorKind::Refused
                    .because(format!("{name} was not spawned or adopted on this machine")));
            }
            Self::Remove => {
                let request =
                    Remove { name: name.clone(), folder: None, options: RemoveOptions::default() };
                [format!("removed {name}")]
                    .into_iter()
                    .chain(client.call(&request).await?.warnings)
                    .collect::<Vec<_>>()
                    .join("; ")
            }
            Self::Merge => {
                let (options, env) = (MergeOptions::default(), Some(Environment::current()));
                let request = StartMerge {
                    id: merge,
                    target: session.target(),
                    options,
                    env,
                    caller_pane: None,
                };
                client.call(&request).await?.merge.headline()
            }
        })
    }
}

fn start_options() -> StartOptions {
    StartOptions { env: Some(Environment::current()), ..StartOptions::default() }
}

/// Adds the message's id to an error that leaves it unknown whether the message was stored.
fn with_message_id(id: &MessageId, error: Error) -> Error {
    match error.kind {
        ErrorKind::Unconfirmed => {
            Error { message: format!("the message may be stored as {id}; {error}"), ..error }
        }
        _ => error,
    }
}

async fn send(client: &Client, to: &SessionInfo, text: String) -> Result<String> {
    let id = MessageId::generate();
    let receipts = client.call(&SendMessage::new(id.clone(), to.target(), text)).await;
    Ok(format!("stored for {}", receipts.map_err(|error| with_message_id(&id, error))?[0].session))
}

async fn cancel(client: &Client, id: MessageId) -> Result<String> {
    Ok(match client.call(&CancelMessage(id.clone())).await?.state {
        MessageState::Cancelled => format!("cancelled {id}"),
        MessageState::Queued | MessageState::Sending => {
            format!("{id} will be cancelled as soon as that is safe")
        }
        state => format!("too late: {id} is {state}"),
    })
}

async fn spawn(client: &Client, socket: &Path, form: &SessionForm) -> Result<String> {
    let [name, agent, folder, worktree, prompt] = form.fields.each_ref().map(Editor::filled_in);
    let folder = PathBuf::from(folder.unwrap_or(".".to_owned()));
    // No shell has expanded a `~`.
    let in_home =
        folder.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let folder = std::path::absolute(in_home.unwrap_or(folder))
        .map_err(|error| ErrorKind::Usage.because(format!("cannot resolve the folder: {error}")))?;
    let session = SpawnRequest {
        worktree,
        start: start_options(),
        ..SpawnRequest::new(
            RequestId::generate(),
            name.unwrap_or_default(),
            socket.to_owned(),
            agent,
            folder,
        )
    };
    let spawned = client.call(&Spawn { session, prompt, caller_pane: None }).await?;
    let started = format!("spawned {}, which is {}", spawned.session.name, spawned.session.state);
    Ok([started].into_iter().chain(spawned.warnings).collect::<Vec<_>>().join("; "))
}
