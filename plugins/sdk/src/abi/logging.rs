//! Sends the `log` crate's records, and panics, to the controller's log.

use super::shared::berm::policy::log as host;

pub(super) fn install() {
    if log::set_logger(&Controller).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
        // The trap that follows a panic carries no message.
        std::panic::set_hook(Box::new(|panic| host::log(host::Level::Error, &panic.to_string())));
    }
}

struct Controller;

impl log::Log for Controller {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let level = match record.level() {
            log::Level::Error => host::Level::Error,
            log::Level::Warn => host::Level::Warn,
            log::Level::Info => host::Level::Info,
            log::Level::Debug | log::Level::Trace => host::Level::Debug,
        };
        host::log(level, &record.args().to_string());
    }

    fn flush(&self) {}
}
