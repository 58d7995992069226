//! A panic is a bug in tdlc, and is reported as an error with its place in our source.

use std::sync::Mutex;

/// The message and the place of each.
static PANICS: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

/// From now on a panic stays quiet unless a backtrace is wanted.
pub fn record() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if let (Some(message), Some(place), Ok(mut panics)) = (panic.payload_as_str(), panic.location(), PANICS.lock())
        {
            panics.push((message.to_owned(), place.to_string()));
        }
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0") {
            usual(panic);
        }
    }));
}

pub fn place(message: &str) -> Option<String> {
    let panics = PANICS.lock().ok()?;
    let (_, place) = panics.iter().find(|panic| message.contains(&panic.0))?;
    Some(format!("note: raised at {place}, in tdlc {}\n", env!("CARGO_PKG_VERSION")))
}

/// The report for a panic that nothing else has caught.
pub fn last() -> String {
    let last = PANICS.lock().ok().and_then(|panics| Some(panics.last()?.0.clone())).unwrap_or_default();
    let place = place(&last).unwrap_or_default();
    format!("tdlc: internal error: {last}\nThis is a bug in tdlc. Please report it, with the input.\n{place}")
}
