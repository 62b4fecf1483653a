//! Compares a released JSON Schema or OpenAPI document with today's.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Text for people, which may change.
const PROSE: [&str; 3] = ["description", "summary", "title"];

/// Who writes the JSON that a schema describes. A request may become more lenient, and a reply may
/// promise more.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Request,
    Reply,
}

/// The two whole documents, in which a `$ref` is looked up.
pub struct Documents<'a> {
    pub released: &'a Value,
    pub today: &'a Value,
}

impl Documents<'_> {
    /// The error is the path of the first part of `old` that `new` no longer offers.
    pub fn compare(&self, old: &Value, new: &Value, direction: Direction) -> Result<(), String> {
        if let (Some(old), Some(new)) = (words(old), words(new)) {
            return old
                .difference(&new)
                .next()
                .map_or(Ok(()), |word| Err(format!(": {word} is gone")));
        }
        let Some(fields) = old.as_object() else {
            return if old == new { Ok(()) } else { Err(format!(": {old} has become {new}")) };
        };
        let (was_required, is_required) = (required(old), required(new));
        let breach = match direction {
            Direction::Request => is_required.difference(&was_required).next(),
            Direction::Reply => was_required.difference(&is_required).next(),
        };
        if let Some(name) = breach {
            return Err(format!(": whether {name} is required has changed"));
        }
        fields.iter().try_for_each(|(key, old)| {
            self.compare_field(key, old, &new[key], direction).map_err(|why| format!("/{key}{why}"))
        })
    }

    fn compare_field(
        &self,
        key: &str,
        old: &Value,
        new: &Value,
        mut direction: Direction,
    ) -> Result<(), String> {
        if ["requestBody", "parameters"].contains(&key) {
            direction = Direction::Request;
        }
        match (key, old) {
            (_, Value::String(_)) if PROSE.contains(&key) => Ok(()),
            ("required", Value::Array(_)) => Ok(()),
            ("$ref", Value::String(link)) if old == new => {
                let [old, new] = [self.released, self.today]
                    .map(|document| document.pointer(&link[1..]).unwrap_or(&Value::Null));
                self.compare(old, new, direction)
            }
            ("oneOf" | "anyOf" | "allOf" | "parameters", Value::Array(members)) => {
                let today = new.as_array().map_or(&[][..], Vec::as_slice);
                members.iter().try_for_each(|old| {
                    let results: Vec<_> =
                        today.iter().map(|new| self.compare(old, new, direction)).collect();
                    if results.iter().any(Result::is_ok) {
                        Ok(())
                    } else {
                        Err(format!(": {results:?}"))
                    }
                })
            }
            (_, Value::Object(_)) if new.is_null() => Err(" is gone".to_owned()),
            _ => self.compare(old, new, direction),
        }
    }
}

/// The names of the required properties of a schema, or of the required parameters of an operation.
fn required(schema: &Value) -> BTreeSet<&str> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let parameters = list("parameters").filter(|parameter| parameter["required"] == true);
    list("required").chain(parameters.map(|one| &one["name"])).filter_map(Value::as_str).collect()
}

/// The values of an enum. A generator spells an enum in another way once a variant has a comment.
fn words(schema: &Value) -> Option<BTreeSet<String>> {
    if let Some(members) = schema["oneOf"].as_array() {
        let sets: Option<Vec<_>> = members.iter().map(words).collect();
        return Some(sets?.into_iter().flatten().collect());
    }
    let listed = schema["enum"].as_array().map(|all| all.iter().map(Value::to_string).collect());
    listed.or_else(|| Some([schema.get("const")?.to_string()].into()))
}

#[test]
fn optional_additions_pass_and_everything_else_is_a_break() {
    let released = json!({
        "description": "old words",
        "properties": {"id": {"type": "string"}, "state": {"$ref": "#/$defs/State"}},
        "required": ["id"],
        "$defs": {"State": {"enum": ["idle", "working"]}},
    });
    // Whether the change is allowed in a request, and in a reply.
    for (pointer, value, allowed) in [
        ("/description", json!("new words"), [true, true]),
        ("/$defs/State/enum", json!(["idle", "new", "working"]), [true, true]),
        ("/$defs/State/enum", json!(["idle"]), [false, false]),
        ("/properties/id/type", json!("integer"), [false, false]),
        ("/properties", json!({"id": {"type": "string"}}), [false, false]),
        ("/required", json!(["id", "state"]), [false, true]),
        ("/required", json!([]), [true, false]),
    ] {
        let mut today = released.clone();
        *today.pointer_mut(pointer).unwrap() = value;
        let documents = Documents { released: &released, today: &today };
        let passes = [Direction::Request, Direction::Reply]
            .map(|direction| documents.compare(&released, &today, direction).is_ok());
        assert_eq!(passes, allowed, "{today}");
    }
}
