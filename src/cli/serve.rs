//! `liveset serve`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use tokio::signal::unix::{SignalKind, signal};

use super::arguments::Serve;
use super::client::runtime;
use super::output::say;
use crate::config::Config;
use crate::live::AuditEntry;
use crate::load::{Process, Service, await_first_publication, run_duties};
use crate::model::Result;

fn bind(config: &Config, address: &str) -> Result<TcpListener> {
    let failed = |cause: std::io::Error| {
        fault!(InvalidConfig, "cannot listen on {address}: {cause}; give another with --listen, such as 127.0.0.1:7701")
    };
    let addresses: Vec<SocketAddr> = address.to_socket_addrs().map_err(failed)?.collect();
    if config.settings.auth.is_none() && addresses.iter().any(|address| !address.ip().is_loopback()) {
        bail!(
            InvalidConfig,
            "with no [auth] in liveset.toml, Liveset listens only on loopback, and {address} is beyond it"
        );
    }
    let listener = TcpListener::bind(&addresses[..]).map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    Ok(listener)
}

pub(super) fn serve(config: Config, asked: Serve) -> Result<()> {
    if asked.follow {
        await_first_publication(&config);
    }
    let failed = |cause: std::io::Error| fault!(Internal, "{cause}");
    let runtime = runtime()?;
    let _in_runtime = runtime.enter();
    // From here on, a signal waits for the server rather than killing it.
    let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(failed)?;
    let mut hangup = signal(SignalKind::hangup()).map_err(failed)?;
    for bad in &config.bad_files {
        tracing::error!("this file is left out until it is mended and the config is reloaded: {}", bad.error);
    }
    let address = asked.listen.unwrap_or_else(|| config.settings.server.listen.clone());
    AuditEntry::open_file(&config).map_err(|error| error.at("audit.file"))?;
    let service = if asked.follow { Service::follow(config)? } else { Service::open(config, Process::Server)? };
    for warning in [service.config.warnings(), service.store.undefined_datasets()].concat() {
        tracing::warn!("{warning}");
    }
    let listener = tokio::net::TcpListener::from_std(bind(&service.live.config(), &address)?).map_err(failed)?;
    let listening = listener.local_addr().map_err(failed)?;
    let scheme = if service.live.config().settings.server.tls.is_some() { "https" } else { "http" };
    service.live.catalog.set_own_address(address_for_others(&service.live.config(), scheme, listening));
    let url = address_on_this_machine(scheme, listening);
    service.scheduler.submit_first_loads()?;
    service.scheduler.start();
    service.lock.publish_address(&url)?;
    run_duties(&service);
    let router = crate::http::router(service.clone(), Process::Server);
    let reloader = service.clone();
    runtime.spawn(async move {
        while hangup.recv().await.is_some() {
            tokio::task::block_in_place(|| reload_on_signal(&reloader));
        }
    });
    say(greeting(&service, &url));
    let live = service.live.clone();
    let tls = move || live.config().settings.server.tls.as_ref()?.loaded.clone();
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        tokio::task::block_in_place(|| service.scheduler.stop());
    };
    let _ = runtime.block_on(runtime.spawn(crate::http::serve(listener, router, tls, stop)));
    runtime.shutdown_background();
    Ok(())
}

fn address_on_this_machine(scheme: &str, mut listening: SocketAddr) -> String {
    if listening.ip().is_unspecified() {
        listening.set_ip(if listening.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("{scheme}://{listening}")
}

fn address_for_others(config: &Config, scheme: &str, listening: SocketAddr) -> String {
    match (&config.settings.server.node_url, sysinfo::System::host_name()) {
        (Some(url), _) => format!("{}{}", url.origin(), url.folder().trim_end_matches('/')),
        (None, Ok(host)) if listening.ip().is_unspecified() => format!("{scheme}://{host}:{}", listening.port()),
        (None, _) => format!("{scheme}://{listening}"),
    }
}

fn reload_on_signal(service: &Service) {
    let error = service.config.reload().err();
    if let Some(error) = &error {
        tracing::error!("the config was not reloaded: {error}");
    }
    let outcome = if error.is_some() { "failed" } else { "ok" };
    let entry = AuditEntry {
        who: Some("SIGHUP"),
        action: "config",
        outcome,
        error: error.map(|error| error.code),
        ..AuditEntry::default()
    };
    entry.record(&service.live.config());
}

fn greeting(service: &Service, url: &str) -> String {
    let config = service.live.config();
    if config.is_published {
        return format!("Liveset is serving at {url}\nIt follows {}, and changes nothing.", config.staging());
    }
    let Some(key) = config.datasets.keys().next() else {
        return format!("Liveset is serving at {url}\nIt has no datasets yet. Add one with: liveset add KEY FILE");
    };
    format!(
        "Liveset is serving at {url}\n\n\
         Try:\n  \
         the console     {url}/\n  \
         a query         curl {url}/api/v1/datasets/{key}/query -d '{{\"limit\": 3}}'\n  \
         a live reload   curl -X POST '{url}/api/v1/datasets/{key}/loads?wait=true'\n  \
         the commands    liveset status, liveset load {key}, liveset --help\n"
    )
}
