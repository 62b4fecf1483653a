//! Converts the model's types to and from SQL columns, and runs statements.

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{
    DeviceAccess, EventKind, HostName, JobId, MergeId, MessageId, MessageState, NoticeKind, PaneId,
    Proof, Reason, Result, ScheduleId, SessionId, SessionState, TicketInputState, Turn,
};

macro_rules! as_text {
    ($($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                self.to_string().into_sql(to)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(FromSqlError::other)
            }
        }
    )*};
}

as_text!(
    DeviceAccess,
    EventKind,
    TicketInputState,
    HostName,
    JobId,
    MergeId,
    MessageId,
    MessageState,
    NoticeKind,
    PaneId,
    Proof,
    Reason,
    ScheduleId,
    SessionState,
    Turn
);

impl ToSql for SessionId {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

impl FromSql for SessionId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.into_sql(to)
    }
}

pub struct Time(pub Timestamp);

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn time(row: &Row, column: &str) -> rusqlite::Result<Timestamp> {
    row.get(column).map(|Time(time)| time)
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str_or_null()?.unwrap_or("null");
        serde_json::from_str(text).map(Self).map_err(FromSqlError::other)
    }
}

pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    row.get(column).map(|Json(value)| value)
}

/// Runs a query and converts each of its rows.
pub fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    convert: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    let rows = statement.query_map(params, convert)?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Runs a query that gives at most one row, and converts that row.
pub fn one<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    convert: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Option<T>> {
    Ok(all(db, sql, params, convert)?.pop())
}

/// Runs a statement. Returns whether any row changed.
pub fn change(db: &Connection, sql: &str, params: impl Params) -> Result<bool> {
    Ok(db.prepare_cached(sql)?.execute(params)? > 0)
}
