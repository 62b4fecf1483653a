//! Holding requests and replies against GitHub's own OpenAPI description.

use std::collections::HashMap;

use boon::{Compiler, Draft, SchemaIndex, Schemas};
use serde_json::{Map, Value, json};

use super::routes::ROUTES;
use crate::rig::tool;

pub struct Contract {
    description: Value,
    schemas: Schemas,
    /// By JSON pointer.
    compiled: HashMap<String, SchemaIndex>,
}

fn operation(method: &str, route: &str) -> String {
    format!("/paths/{}/{}", route.replace('/', "~1"), method.to_lowercase())
}

const JSON: &str = "content/application~1json/schema";

impl Contract {
    pub fn load() -> Self {
        let file = tool("github-openapi").join("generated/api.github.com.json");
        let mut description: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        modernise(&mut description);
        let mut contract = Self { description, schemas: Schemas::new(), compiled: HashMap::new() };
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V7);
        compiler.add_resource("file:///github.json", contract.description.clone()).unwrap();
        for (method, route) in ROUTES {
            let operation = operation(method, &format!("/repos/{{owner}}/{{repo}}{route}"));
            let bodies = ["requestBody", "responses/200", "responses/201"]
                .map(|part| format!("{operation}/{part}/{JSON}"));
            let parameters = contract.parameters(&operation).into_values();
            for pointer in bodies
                .into_iter()
                .chain(parameters)
                .filter(|pointer| contract.description.pointer(pointer).is_some())
            {
                let location = format!(
                    "file:///github.json#{}",
                    pointer.replace('{', "%7B").replace('}', "%7D")
                );
                let index = compiler.compile(&location, &mut contract.schemas).unwrap();
                contract.compiled.insert(pointer, index);
            }
        }
        contract
    }

    /// The pointer of each query parameter's schema.
    fn parameters(&self, operation: &str) -> HashMap<String, String> {
        let listed =
            self.description.pointer(operation).expect("GitHub has this route")["parameters"]
                .as_array()
                .unwrap();
        let named = |(at, parameter): (usize, &Value)| {
            let pointer = parameter["$ref"]
                .as_str()
                .map_or(format!("{operation}/parameters/{at}"), |to| to[1..].to_owned());
            let parameter = self.description.pointer(&pointer)?;
            (parameter["in"] == "query").then(|| {
                (parameter["name"].as_str().unwrap().to_owned(), format!("{pointer}/schema"))
            })
        };
        listed.iter().enumerate().filter_map(named).collect()
    }

    /// Gives the reply every field that is required, and returns what is wrong.
    pub fn check(
        &self,
        method: &str,
        route: &str,
        query: &HashMap<String, String>,
        body: &Value,
        status: u16,
        reply: &mut Value,
    ) -> Vec<String> {
        let (operation, mut faults) = (operation(method, route), Vec::new());
        let (parameters, answer) =
            (self.parameters(&operation), format!("{operation}/responses/{status}/{JSON}"));
        if let Some(schema) = self.description.pointer(&answer) {
            self.complete(schema, reply, &mut faults);
        }
        let mut validate = |pointer: &str, value: &Value| match self.compiled.get(pointer) {
            Some(&schema) => faults.extend(
                self.schemas.validate(value, schema).err().map(|error| format!("{error:#}")),
            ),
            None => faults.push(format!("{pointer} is not described")),
        };
        for (name, text) in query {
            // A commit's hash may have only digits.
            let number = text.parse::<u64>().ok().filter(|_| name != "head_sha");
            validate(
                parameters.get(name).unwrap_or(name),
                &number.map_or(json!(text), Value::from),
            );
        }
        if method == "POST" {
            validate(&format!("{operation}/requestBody/{JSON}"), body);
        }
        validate(&answer, reply);
        faults.into_iter().map(|fault| format!("{method} {route}: {fault}")).collect()
    }

    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let only =
            schema["allOf"].as_array().filter(|all| all.len() == 1).map_or(schema, |all| &all[0]);
        only["$ref"]
            .as_str()
            .map_or(only, |to| self.resolved(self.description.pointer(&to[1..]).unwrap()))
    }

    /// A schema allows any further field, so a misspelt one is caught here.
    fn complete(&self, schema: &Value, value: &mut Value, faults: &mut Vec<String>) {
        let schema = self.resolved(schema);
        if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let has = |branch: &Value, name: &String| {
                !self.resolved(branch)["properties"][name].is_null()
            };
            let fits = |branch: &&Value| {
                value.as_object().is_none_or(|fields| fields.keys().all(|name| has(branch, name)))
            };
            let plainest = branches
                .iter()
                .filter(fits)
                .min_by_key(|branch| self.resolved(branch)["required"].as_array().map(Vec::len));
            return self.complete(plainest.unwrap_or(&branches[0]), value, faults);
        }
        match value {
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.complete(&schema["items"], item, faults))
            }
            Value::Object(fields) => {
                for name in
                    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
                {
                    fields.entry(name).or_insert_with(|| self.blank(&schema["properties"][name]));
                }
                for (name, field) in fields {
                    match &schema["properties"][name] {
                        Value::Null => faults.push(format!("there is no field {name}")),
                        property => self.complete(property, field, faults),
                    }
                }
            }
            _ => {}
        }
    }

    fn blank(&self, schema: &Value) -> Value {
        let schema = self.resolved(schema);
        match (schema["type"].as_str(), schema["format"].as_str()) {
            _ if schema["type"].is_array() => Value::Null,
            _ if schema["enum"].is_array() => schema["enum"][0].clone(),
            (Some("string"), Some("date-time")) => json!("2026-01-01T00:00:00Z"),
            (Some("string"), _) => json!("https://example.com/"),
            (Some("integer" | "number"), _) => json!(1),
            (Some("boolean"), _) => json!(false),
            (Some("array"), _) => json!([]),
            _ => Value::Object(Map::new()),
        }
    }
}

/// OpenAPI 3.0 has `nullable` where JSON Schema has a list of types.
fn modernise(value: &mut Value) {
    if value["nullable"] == true && value["type"].is_string() {
        value["type"] = json!([value["type"], "null"]);
        value
            .get_mut("enum")
            .and_then(Value::as_array_mut)
            .into_iter()
            .filter(|all| !all.contains(&Value::Null))
            .for_each(|all| all.push(Value::Null));
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(modernise),
        Value::Array(items) => items.iter_mut().for_each(modernise),
        _ => {}
    }
}
