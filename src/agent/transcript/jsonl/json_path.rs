//! The JSONPath expressions (RFC 9535) by which a profile reads a line of JSON. `$` is the line.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::agent::transcript::format::OneOrMany;

/// A test on a line, such as `$.type == "user" && !$.hidden`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Condition(JsonPath);

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(test: String) -> Result<Self, String> {
        // JSONPath has tests only inside filters. A filter that tests `$` selects either every
        // member of the line or none.
        let filter = JsonPath::parse(&format!("$[?({})]", test.trim()));
        filter.map(Self).map_err(|_| {
            "not a JSONPath test, such as `$.type == \"user\" && !$.hidden`".to_owned()
        })
    }
}

impl Condition {
    pub fn holds(&self, line: &Value) -> bool {
        !self.0.query(line).is_empty()
    }
}

/// Whether an optional condition is set and holds.
pub fn holds(condition: &Option<Condition>, line: &Value) -> bool {
    condition.as_ref().is_some_and(|condition| condition.holds(line))
}

/// Where a value is in a line. If there are several paths, the first that finds a value of the
/// wanted type applies.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "OneOrMany")]
pub struct Field(Vec<JsonPath>);

impl TryFrom<OneOrMany> for Field {
    type Error = String;

    fn try_from(paths: OneOrMany) -> Result<Self, String> {
        let parse = |path: &String| {
            JsonPath::parse(path)
                .map_err(|_| format!("{path:?} is not a JSONPath, such as `$.message.text`"))
        };
        paths.into_list().iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Field {
    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns the strings and numbers that a path finds, joined with nothing between them.
    pub fn text(&self, line: &Value) -> Option<String> {
        let as_text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        self.0
            .iter()
            .find_map(|path| path.query(line).into_iter().filter_map(as_text).reduce(|a, b| a + &b))
    }

    /// Returns all the values of the first path that finds any.
    pub fn values<'a>(&self, line: &'a Value) -> Vec<&'a Value> {
        let mut found = self.0.iter().map(|path| path.query(line).all());
        found.find(|values| !values.is_empty()).unwrap_or_default()
    }

    pub fn number(&self, line: &Value) -> Option<f64> {
        self.0.iter().find_map(|path| path.query(line).first()?.as_f64())
    }

    /// Returns the sum of the whole numbers that a path finds.
    pub fn count(&self, line: &Value) -> Option<u64> {
        self.0.iter().find_map(|path| {
            path.query(line).into_iter().filter_map(Value::as_u64).reduce(u64::saturating_add)
        })
    }

    /// Reads RFC 3339 text, or a number of seconds or milliseconds since 1970.
    ///
    /// A whole second counts as the end of that second. Otherwise a prompt could seem older than
    /// its own paste.
    pub fn time(&self, line: &Value) -> Option<Timestamp> {
        /// As milliseconds this is in 1973, and as seconds it is in the year 5138.
        const FIRST_MILLISECOND: f64 = 1e11;
        let read = |value: &Value| match value {
            Value::String(text) => Some((text.parse().ok()?, !text.contains('.'))),
            _ => {
                let number = value.as_f64()?;
                let is_seconds = number < FIRST_MILLISECOND;
                let milliseconds = if is_seconds { number * 1e3 } else { number };
                Some((
                    Timestamp::from_millisecond(milliseconds as i64).ok()?,
                    is_seconds && value.is_u64(),
                ))
            }
        };
        let (time, is_whole_second): (Timestamp, _) =
            self.0.iter().find_map(|path| read(path.query(line).first()?))?;
        time.checked_add(Duration::from_millis(if is_whole_second { 999 } else { 0 })).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_is_read_in_any_usual_form() {
        let field = Field::try_from(OneOrMany::One("$.t".into())).unwrap();
        for (time, millisecond) in [
            (json!("2027-01-02T08:00:00.250+00:00"), 250),
            (json!("2027-01-02T08:00:00Z"), 999),
            (json!(1_798_876_800_000_u64), 0),
            (json!(1_798_876_800), 999),
            (json!(1_798_876_800.5), 500),
        ] {
            let read = field.time(&json!({"t": time})).unwrap();
            assert_eq!(read.as_millisecond(), 1_798_876_800_000 + millisecond, "{time}");
        }
        assert_eq!(field.time(&json!({"t": "2027-01-02 08:00:00"})), None);
    }
}
