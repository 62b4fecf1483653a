//! The JSONPath expressions (RFC 9535) by which a profile reads a line of JSON. `$` is the line.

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
        filter.map(Self).map_err(|error| {
            format!("not a JSONPath test such as `$.type == \"user\"`: {}", error.message())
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
                .map_err(|error| format!("not a JSONPath such as `$.message.text`: {error}"))
        };
        paths.into_list().iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Field {
    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns the strings that a path finds, joined.
    pub fn text(&self, line: &Value) -> Option<String> {
        self.0.iter().find_map(|path| {
            let strings: Vec<_> = path.query(line).into_iter().filter_map(Value::as_str).collect();
            (!strings.is_empty()).then(|| strings.concat())
        })
    }

    /// Returns the sum of the whole numbers that a path finds.
    pub fn count(&self, line: &Value) -> Option<u64> {
        self.0.iter().find_map(|path| {
            path.query(line).into_iter().filter_map(Value::as_u64).reduce(u64::saturating_add)
        })
    }

    /// Reads RFC 3339 text, or a number of milliseconds since 1970.
    pub fn time(&self, line: &Value) -> Option<Timestamp> {
        self.0.iter().find_map(|path| match path.query(line).first()? {
            Value::String(text) => text.parse().ok(),
            number => Timestamp::from_millisecond(number.as_i64()?).ok(),
        })
    }
}
