//! A dashboard without the console's frame, for the pages that `server.frame_ancestors` lists.

use axum::response::Response;

use super::State;
use super::extract::Segment;
use crate::model::{DatasetKey, Result};

/// A page that shows a dashboard inside another, which hands it a token. The page itself holds no data.
#[utoipa::path(get, path = "/embed/{key}", operation_id = "embed", security(()), params(("key" = String, Path)), responses((status = 200, body = String, content_type = "text/html")))]
pub(super) async fn page(app: State, Segment(key): Segment) -> Result<Response> {
    key.parse::<DatasetKey>()?;
    let settings = &app.service.live.config().settings;
    let origins: Vec<String> = settings.server.frame_ancestors.iter().map(|page| page.origin()).collect();
    if origins.is_empty() {
        bail!(NotFound, "no page may embed a dashboard; list its origin in server.frame_ancestors");
    }
    crate::console::embedded_page(&origins, settings.auth.is_some())
        .ok_or_else(|| fault!(NotFound, "this build has no console"))
}
