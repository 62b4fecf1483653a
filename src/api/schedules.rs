//! Requests about schedules.

use serde::{Deserialize, Serialize};

use super::{CallerPane, Target, op};
use crate::model::{Recurrence, Schedule, ScheduleId};

#[derive(Clone, Serialize, Deserialize)]
pub struct AddSchedule {
    /// The client generates the id, so that asking again makes no second schedule.
    pub id: ScheduleId,
    pub target: Target,
    pub text: String,
    pub command: bool,
    pub recurrence: Recurrence,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(AddSchedule => Schedule, "/own/schedules/add", Repeatable);

/// Lists the schedules of one target, or of all sessions, with the next one to run first.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListSchedules(pub Option<Target>);
op!(ListSchedules => Vec<Schedule>, "/own/schedules/list", Repeatable);

/// Ends a schedule. A message that it has already stored stays in its queue.
#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveSchedule(pub ScheduleId);
op!(RemoveSchedule => Schedule, "/own/schedules/remove", Once);
