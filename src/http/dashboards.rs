//! The dashboards that a caller may see, and may change.

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::{State, blocking, json};
use crate::config::Dashboard;
use crate::live::{Caller, Snapshot, names_what_is_hidden, visible_dashboard};
use crate::model::{DatasetKey, Result};

#[derive(Serialize, ToSchema)]
struct Dashboards {
    dashboards: Vec<KeyedDashboard>,
}

#[derive(Serialize, ToSchema)]
struct KeyedDashboard {
    key: DatasetKey,
    /// Whether the caller may change its file.
    editable: bool,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    dashboard: Dashboard,
}

pub(super) fn check_editable(snapshot: &Arc<Snapshot>, dashboard: &Dashboard, caller: &Caller) -> Result<()> {
    if !dashboard.datasets().all(|dataset| caller.edits(dataset.as_str()))
        || names_what_is_hidden(snapshot, dashboard, caller)
    {
        bail!(Forbidden, "this dashboard shows a dataset that you may not edit, or something that you may not see");
    }
    Ok(())
}

/// List the saved dashboards on datasets that the caller may read.
#[utoipa::path(get, path = "/dashboards", operation_id = "dashboards", responses((status = 200, body = Dashboards)))]
pub(super) async fn list(app: State, caller: Caller) -> Response {
    let snapshot = app.service.live.snapshot();
    let describe = |(key, whole): (&DatasetKey, &Dashboard)| {
        let dashboard = visible_dashboard(&snapshot, whole, &caller)?;
        Some(KeyedDashboard {
            key: key.clone(),
            editable: check_editable(&snapshot, whole, &caller).is_ok(),
            dashboard,
        })
    };
    json(&Dashboards { dashboards: blocking(|| snapshot.config.dashboards.iter().filter_map(describe).collect()) })
}
