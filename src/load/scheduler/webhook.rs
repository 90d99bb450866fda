//! Tells a URL about jobs that need someone's attention.

use std::thread::JoinHandle;
use std::time::Duration;

use crate::config::{Config, https_trust, proxy_for};
use crate::model::{Job, JobState};

const ATTEMPTS: u32 = 3;

/// Posts a failed or held job from a thread of its own, so that a slow receiver delays no load.
pub(super) fn notify(config: &Config, job: &Job) -> Option<JoinHandle<()>> {
    if !matches!(job.state, JobState::Failed | JobState::Held) {
        return None;
    }
    let url = config.settings.webhook.as_ref()?.url.clone();
    let subject = job.plan().map_or_else(|| job.loads[0].dataset.to_string(), |plan| format!("plan {plan}"));
    let reason = job.error.as_ref().map_or("", |error| &error.message);
    // Chat services show `text`, and read `<…>` in it as markup.
    let text = format!("Liveset job {} ({subject}) is {}: {reason}", job.id, job.state.name());
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let body =
        serde_json::json!({"event": format!("job.{}", job.state.name()), "text": text, "job": job.view()}).to_string();
    let id = job.id.0;
    Some(std::thread::spawn(move || {
        let agent = ureq::Agent::config_builder()
            .timeout_global(Some(Duration::from_secs(10)))
            .max_redirects(0)
            .proxy(proxy_for(url.reveal()))
            .tls_config(https_trust(None).unwrap_or_default())
            .build()
            .new_agent();
        for attempt in 1..=ATTEMPTS {
            match post(&agent, url.reveal(), &body) {
                Ok(()) => return,
                Err(error) if attempt == ATTEMPTS => tracing::warn!(job = id, error, "the webhook failed"),
                Err(_) => std::thread::sleep(Duration::from_secs(attempt.into())),
            }
        }
    }))
}

/// The error never holds the URL, which is often a secret.
fn post(agent: &ureq::Agent, url: &str, body: &str) -> Result<(), String> {
    match agent.post(url).content_type("application/json").send(body) {
        Ok(reply) if reply.status().is_success() => Ok(()),
        Ok(reply) => Err(format!(
            "it answered {}, and redirects are not followed; set webhook.url to the final address",
            reply.status()
        )),
        Err(error) => Err(error.to_string().replace(url, "its URL")),
    }
}
