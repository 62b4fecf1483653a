//! `ackmux config`: shows each setting, and the line that sets it.

use serde::Serialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Ctx;
use super::exit::Exit;
use super::output::{folder, stderr_line, table};
use crate::config::{Home, read_text};
use crate::model::{Result, string_enum};
use crate::runtime::Settings;

string_enum! {
    pub enum Source { File, Default }
}

#[derive(Serialize)]
struct Setting {
    key: String,
    value: Value,
    source: Source,
    line: Option<usize>,
}

/// Flattens `value` into one setting for each leaf. `written` is what the file has at `key`, and
/// gives the line number.
fn walk(
    key: String,
    value: Value,
    written: Option<&Spanned<DeValue>>,
    text: &str,
    settings: &mut Vec<Setting>,
) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                let written = written.and_then(|table| table.get_ref().get(name.as_str()));
                walk(
                    format!("{key}.{name}").trim_start_matches('.').to_owned(),
                    value,
                    written,
                    text,
                    settings,
                );
            }
        }
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            for (at, value) in items.into_iter().enumerate() {
                walk(
                    format!("{key}[{at}]"),
                    value,
                    written.and_then(|list| list.get_ref().get(at)),
                    text,
                    settings,
                );
            }
        }
        value => {
            let line =
                written.map(|written| text[..written.span().start].matches('\n').count() + 1);
            settings.push(Setting {
                key,
                value,
                source: if line.is_some() { Source::File } else { Source::Default },
                line,
            });
        }
    }
}

pub fn run(ctx: &Ctx, home: &Home) -> Result<Exit> {
    let settings = Settings::load(home)?;
    settings.profile_error().map_or(Ok(()), Err)?;
    let (config, file) = (settings.config, home.config_file());
    let text = read_text(&file)?.unwrap_or_default();
    let written = DeTable::parse(&text)
        .ok()
        .map(|table| Spanned::new(table.span(), DeValue::Table(table.into_inner())));
    let mut settings = Vec::new();
    walk(String::new(), serde_json::json!(config), written.as_ref(), &text, &mut settings);
    ctx.out.show(&serde_json::json!({"file": file, "settings": settings}), || {
        stderr_line(&format!(
            "{}{}",
            folder(&file),
            if file.exists() { "" } else { " does not exist, so these are the defaults" }
        ));
        let row = |setting: &Setting| {
            let value = if setting.value.is_null() {
                "(not set)".to_owned()
            } else {
                setting.value.to_string()
            };
            [
                setting.key.clone(),
                setting.line.map_or("default".to_owned(), |line| format!("line {line}")),
                value,
            ]
        };
        table(["SETTING", "FROM", "VALUE"], settings.iter().map(row));
    });
    Ok(Exit::Done)
}
