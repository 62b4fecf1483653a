//! What each kind of caller may do. No other code decides that.

use super::Service;
use crate::api::Caller;
use crate::config::{Config, FleetAllow, McpAllow};
use crate::model::{Error, ErrorKind, Job, JobControl, Origin, Result, SessionId};

/// A kind of action. An operation names the permissions that it needs in `Handle::needs`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Permission {
    /// Look at sessions, their conversations and usage, messages, jobs and events.
    Read,
    /// Send a message, and mark its notices as seen.
    Send,
    /// Answer or dismiss a dialog, which can approve any command.
    Answer,
    Interrupt,
    Spawn,
    Resume,
    Stop,
    /// Delegate a job, cancel it, and report on it.
    Jobs,
    /// Choose the check of a job or a merge, or give a job a spec. A check is any command, and a spec sends files to a model.
    RunCheck,
    /// Let a halted job go on.
    ApproveJob,
    /// Read the changes in a session's worktree.
    Diff,
    /// Start and cancel a merge, which moves a branch and removes a session.
    Merge,
    /// Push a session's branch, and open a pull request.
    PullRequest,
    /// Remove the sessions whose work is merged or empty.
    Prune,
    TeamUp,
    TeamDown,
    /// Let a project's file take effect. That file can run any command.
    Trust,
    /// Add and remove a schedule, which sends messages without end.
    Schedule,
    /// Everything else, such as removing a session or typing at a program that was not detected.
    Manage,
}

/// Whether a kind of caller has a permission.
enum Grant<Word> {
    Always,
    /// Only if `allow` in the settings has this word.
    IfAllowed(Word),
    Never,
}

impl Permission {
    fn for_agent(self) -> Grant<McpAllow> {
        match self {
            Self::Read | Self::Send | Self::Jobs => Grant::Always,
            Self::Answer => Grant::IfAllowed(McpAllow::Answer),
            Self::Spawn => Grant::IfAllowed(McpAllow::Spawn),
            Self::Stop => Grant::IfAllowed(McpAllow::Stop),
            Self::RunCheck => Grant::IfAllowed(McpAllow::Check),
            Self::Diff => Grant::IfAllowed(McpAllow::Diff),
            Self::Merge => Grant::IfAllowed(McpAllow::Merge),
            Self::PullRequest => Grant::IfAllowed(McpAllow::Pr),
            Self::Prune => Grant::IfAllowed(McpAllow::Prune),
            Self::TeamUp => Grant::IfAllowed(McpAllow::Up),
            Self::TeamDown => Grant::IfAllowed(McpAllow::Down),
            Self::Trust => Grant::IfAllowed(McpAllow::Trust),
            Self::Schedule => Grant::IfAllowed(McpAllow::Schedule),
            Self::Interrupt | Self::Resume | Self::ApproveJob | Self::Manage => Grant::Never,
        }
    }

    fn for_host(self) -> Grant<FleetAllow> {
        match self {
            Self::Read | Self::Send => Grant::Always,
            Self::Answer => Grant::IfAllowed(FleetAllow::Answer),
            Self::Interrupt => Grant::IfAllowed(FleetAllow::Interrupt),
            Self::Spawn => Grant::IfAllowed(FleetAllow::Spawn),
            Self::Resume => Grant::IfAllowed(FleetAllow::Resume),
            Self::Stop => Grant::IfAllowed(FleetAllow::Stop),
            Self::Jobs | Self::ApproveJob => Grant::IfAllowed(FleetAllow::Jobs),
            Self::RunCheck => Grant::IfAllowed(FleetAllow::Check),
            Self::Diff
            | Self::Merge
            | Self::PullRequest
            | Self::Prune
            | Self::TeamUp
            | Self::TeamDown
            | Self::Trust
            | Self::Schedule
            | Self::Manage => Grant::Never,
        }
    }

    fn is_for_chat(self) -> bool {
        match self {
            Self::Read
            | Self::Send
            | Self::Answer
            | Self::Interrupt
            | Self::Spawn
            | Self::Resume
            | Self::Stop => true,
            Self::Jobs
            | Self::RunCheck
            | Self::ApproveJob
            | Self::Diff
            | Self::Merge
            | Self::PullRequest
            | Self::Prune
            | Self::TeamUp
            | Self::TeamDown
            | Self::Trust
            | Self::Schedule
            | Self::Manage => false,
        }
    }

    /// Returns the word of `[fleet] allow` that gives another host this permission, if one is
    /// needed.
    pub(super) fn fleet_word(self) -> Option<FleetAllow> {
        match self.for_host() {
            Grant::IfAllowed(word) => Some(word),
            Grant::Always | Grant::Never => None,
        }
    }
}

impl Service {
    /// Returns a `Forbidden` error unless the caller has all of the permissions.
    pub async fn check_permissions(&self, caller: &Caller, needs: &[Permission]) -> Result<()> {
        let depends_on_settings =
            |need: &Permission| matches!(need.for_agent(), Grant::IfAllowed(_));
        if matches!(caller, Caller::Agent(_)) && needs.iter().any(depends_on_settings) {
            // `ackmux mcp` reads `config.toml` itself to decide which tools to offer. Reload the
            // file first, so that the daemon does not refuse a tool that has just been allowed.
            let _ = self.settings_files.refresh(&self.context).await;
        }
        let settings = self.context.settings();
        needs.iter().try_for_each(|&need| check(caller, need, &settings.config))
    }
}

fn check(caller: &Caller, need: Permission, config: &Config) -> Result<()> {
    let refusal = match caller {
        Caller::User | Caller::Token => return Ok(()),
        Caller::Device(_) if !caller.is_read_only() => return Ok(()),
        Caller::ReadToken | Caller::Device(_) if matches!(need, Permission::Read | Permission::Diff) => return Ok(()),
        Caller::Device(_) => "this device can only read".to_owned(),
        Caller::ReadToken => "this token can only read".to_owned(),
        Caller::Chat { .. } if need.is_for_chat() => return Ok(()),
        Caller::Chat { .. } => "that cannot be done from a chat".to_owned(),
        Caller::Agent(_) => match need.for_agent() {
            Grant::Always => return Ok(()),
            Grant::IfAllowed(word) if config.mcp.allow.contains(&word) => return Ok(()),
            Grant::IfAllowed(McpAllow::Check) => {
                "your user does not allow a check; leave out `check`, and ask the other agent in the brief to run the command"
                    .to_owned()
            }
            Grant::IfAllowed(word) => format!("\"{word}\" is not in `allow` under [mcp]"),
            Grant::Never => "only your user can do that".to_owned(),
        },
        Caller::Host(_) => match (&config.fleet, need.for_host()) {
            (None, _) => "this host has left the fleet".to_owned(),
            (_, Grant::Always) => return Ok(()),
            (Some(fleet), Grant::IfAllowed(word)) if fleet.allow.contains(&word) => return Ok(()),
            (Some(fleet), Grant::IfAllowed(word)) => {
                format!("\"{word}\" is not in `allow` under [fleet] on {}", fleet.host)
            }
            (_, Grant::Never) => "that cannot be done from another host".to_owned(),
        },
    };
    Err(ErrorKind::Forbidden.because(refusal))
}

/// What a caller wants to do with a job that exists.
#[derive(Clone, Copy, PartialEq)]
pub enum JobAccess {
    Show,
    /// Cancel or approve it.
    Control,
    Report,
}

/// Limits a caller to its own jobs. Another host reaches only the jobs that it has delegated. An
/// agent may look at any job, but controls only those that it has delegated, and reports only on
/// those that it works on.
pub fn check_job_access(
    caller: &Caller,
    access: JobAccess,
    job: &Job,
    control: &JobControl,
) -> Result<()> {
    let forbidden = |why: &str| -> Error { ErrorKind::Forbidden.because(why) };
    match (caller, access) {
        (Caller::Host(host), _) if control.origin != (Origin::Host { name: host.clone() }) => {
            Err(forbidden("that job was not delegated by your host"))
        }
        (Caller::Agent(me), JobAccess::Control) if !may_have_delegated(*me, control) => {
            Err(forbidden("that job is not one that you have delegated"))
        }
        (Caller::Agent(me @ Some(_)), JobAccess::Report) if *me != job.session_id => {
            Err(forbidden("that job was not delegated to you"))
        }
        _ => Ok(()),
    }
}

/// An agent that ackmux cannot identify has no session. Its jobs look like those of a person at
/// this machine, and never like those of another host, a chat or a ticket.
fn may_have_delegated(agent: Option<SessionId>, control: &JobControl) -> bool {
    matches!(control.origin, Origin::Local { .. }) && agent == control.delegator()
}
