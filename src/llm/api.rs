//! Asks a model through Anthropic's Messages API, or through any chat-completions server.

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::{Answer, Model, Question, Usage, anthropic_usage, service_error};
use crate::http_client;
use crate::model::{Error, Result};

const MAX_REPLY_BYTES: usize = 4 << 20;

pub async fn anthropic(model: &Model<'_>, question: &Question<'_>) -> Result<Answer> {
    let default_url = || "https://api.anthropic.com".parse().expect("it is a URL");
    let mut url: Url = model.settings.url.clone().unwrap_or_else(default_url);
    url.set_path(&format!(
        "{}/v1/messages",
        url.path().trim_end_matches('/').trim_end_matches("/v1")
    ));
    let body = json!({
        "model": model.settings.model(model.tier),
        "max_tokens": model.settings.max_output_tokens,
        "system": question.instructions,
        "messages": [{"role": "user", "content": question.material}],
    });
    let reply = post(model, url, &body, |request, key| {
        let mut key = HeaderValue::from_str(key)
            .map_err(|_| service_error("the API key contains invalid characters"))?;
        key.set_sensitive(true);
        Ok(request.header("x-api-key", key).header("anthropic-version", "2023-06-01"))
    });
    let reply = reply.await??;
    let blocks = reply["content"].as_array().into_iter().flatten();
    let text = blocks.filter_map(|block| block["text"].as_str()).collect();
    let text = if reply["stop_reason"] == "end_turn" {
        Ok(text)
    } else {
        Err(unfinished_error(model, &reply["stop_reason"]))
    };
    Ok(Answer { text, usage: anthropic_usage(&reply["usage"]) })
}

pub async fn openai(model: &Model<'_>, question: &Question<'_>) -> Result<Answer> {
    let mut url = model.settings.url.clone().expect("the settings have been checked");
    url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
    // OpenAI's newer models refuse the limit's old name, and other servers ignore the new name.
    let (limit, other_name) = match url.domain() {
        Some("api.openai.com") => ("max_completion_tokens", "max_tokens"),
        _ => ("max_tokens", "max_completion_tokens"),
    };
    let ask = async |limit: &str| {
        let body = json!({
            "model": model.settings.model(model.tier),
            limit: model.settings.max_output_tokens,
            "messages": [{"role": "system", "content": question.instructions}, {"role": "user", "content": question.material}],
        });
        post(model, url.clone(), &body, |request, key| Ok(request.bearer_auth(key))).await
    };
    // Azure and proxies serve those models at other addresses. A refused request costs nothing.
    let reply = match ask(limit).await? {
        Err(refusal) if refusal.asks_for(other_name, limit) => ask(other_name).await??,
        reply => reply?,
    };
    let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
    let text = match (choice["message"]["content"].as_str(), choice["finish_reason"].as_str()) {
        _ if choice["message"]["refusal"].as_str().is_some_and(|why| !why.is_empty()) => {
            Err(service_error("the model refused to answer"))
        }
        (Some(text), Some("stop") | None) => Ok(text.to_owned()),
        _ => Err(unfinished_error(model, &choice["finish_reason"])),
    };
    let usage = usage["prompt_tokens"].as_u64().zip(usage["completion_tokens"].as_u64());
    Ok(Answer { text, usage: usage.map(|(input, output)| Usage { input, output }) })
}

fn unfinished_error(model: &Model, reason: &Value) -> Error {
    let advice = match reason.as_str() {
        Some("length" | "max_tokens") => format!(
            "; `max_output_tokens` under [llm] is {}, and a reasoning model needs about 25000, because its thinking counts too",
            model.settings.max_output_tokens
        ),
        _ => String::new(),
    };
    service_error(format!("the model did not finish its answer (stop reason: {reason}){advice}"))
}

/// A reply with a status that is not a success.
struct Refusal {
    error: Error,
    /// The `error` object of the reply.
    details: Value,
}

impl Refusal {
    /// Whether the server wants the parameter `wanted` in place of `sent`. A proxy may pass on only
    /// the message, which names both.
    fn asks_for(&self, wanted: &str, sent: &str) -> bool {
        let message = self.details["message"].as_str().unwrap_or_default();
        (self.details["code"] == "unsupported_parameter" && self.details["param"] == sent)
            || (message.contains(sent) && message.contains(wanted))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

async fn post(
    model: &Model<'_>,
    url: Url,
    body: &Value,
    add_key: impl FnOnce(RequestBuilder, &str) -> Result<RequestBuilder>,
) -> Result<Result<Value, Refusal>> {
    let key = model.key()?;
    let key = key.as_ref().map(SecretString::expose_secret);
    let mut request =
        http_client::client(&url, model.settings.timeout)?.post(url.clone()).json(body);
    if let Some(key) = key {
        request = add_key(request, key)?;
    }
    let mut response =
        request.send().await.map_err(|error| http_client::unreachable(&url, error))?;
    let (status, mut bytes) = (response.status(), Vec::new());
    while let Some(chunk) =
        response.chunk().await.map_err(|error| http_client::unreachable(&url, error))?
    {
        bytes.extend(chunk);
        if bytes.len() > MAX_REPLY_BYTES {
            return Err(service_error("the provider's reply is over 4 MiB"));
        }
    }
    let reply = serde_json::from_slice::<Value>(&bytes);
    if status.is_success() {
        return reply.map(Ok).map_err(|_| service_error("the provider's reply is not JSON"));
    }
    let details = reply.unwrap_or_default()["error"].clone();
    let message = details["message"].as_str().or(details.as_str()).unwrap_or("").to_owned();
    let message = key.map_or_else(|| message.clone(), |key| message.replace(key, "…"));
    let error =
        service_error(format!("the provider answered {} with {status}: {message}", url.path()));
    Ok(Err(Refusal { error, details }))
}
