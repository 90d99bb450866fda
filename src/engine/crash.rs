//! Places where tests make the process die.

/// In debug builds, `LIVESET_CRASH_AT=<point>` aborts the process there and `LIVESET_PANIC_AT` panics, for tests.
pub(crate) fn crash_point(point: &str) {
    let is_set = |variable| cfg!(debug_assertions) && std::env::var(variable).is_ok_and(|wanted| wanted == point);
    if is_set("LIVESET_CRASH_AT") {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
    assert!(!is_set("LIVESET_PANIC_AT"), "asked to panic at {point}");
}
