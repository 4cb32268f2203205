//! The last answer in a chain of redirects.

use std::time::{Duration, SystemTime};

use ureq::http::response::Parts;
use ureq::http::{HeaderName, StatusCode, header};

use super::exchange::{Event, Exchange};
use super::explain;
use crate::error::{Error, Result};

const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

pub struct Answer {
    pub(super) head: Parts,
    pub(super) exchange: Exchange,
    /// Who answers, if not the host that the source names.
    pub(super) via: Option<String>,
    /// Whether it came from the origin that was asked.
    pub same_origin: bool,
}

impl Answer {
    pub fn status(&self) -> StatusCode {
        self.head.status
    }

    pub fn headers(&self, name: &HeaderName) -> impl Iterator<Item = &str> {
        self.head.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok()).map(str::trim)
    }

    /// Names the server in later errors.
    pub fn via(self, server: &str) -> Self {
        let via = self.via.as_ref().map_or_else(|| server.to_owned(), |hop| format!("{server}: {hop}"));
        Self { via: Some(via), ..self }
    }

    pub fn blame(&self, error: Error) -> Error {
        match &self.via {
            Some(via) => error.within(via),
            None => error,
        }
    }

    /// Where in the file the body starts, and the file's length. Fails for a status that brings none of the file.
    pub fn extent(&self, asked: u64) -> Result<(u64, Option<u64>)> {
        let range =
            self.headers(&header::CONTENT_RANGE).next().and_then(|it| it.strip_prefix("bytes ")?.split_once('/'));
        let start = range.and_then(|(span, _)| span.split('-').next()?.parse().ok()).filter(|start| *start <= asked);
        match (self.status(), start) {
            (StatusCode::OK, _) => Ok((0, self.headers(&header::CONTENT_LENGTH).next().and_then(|it| it.parse().ok()))),
            (StatusCode::PARTIAL_CONTENT, Some(start)) => Ok((start, range.and_then(|(_, total)| total.parse().ok()))),
            // Nothing lies past what we have. Whether that is the file, its digest will say.
            (StatusCode::RANGE_NOT_SATISFIABLE, _) if asked > 0 => Ok((asked, Some(asked))),
            _ => Err(self.failure()),
        }
    }

    /// Its status, as an error.
    pub fn failure(&self) -> Error {
        self.blame(explain::status(self.status(), self.retry_after()))
    }

    fn retry_after(&self) -> Option<Duration> {
        let date = |name| httpdate::parse_http_date(self.headers(name).next()?).ok();
        let in_seconds = self.headers(&header::RETRY_AFTER).next()?.parse().ok().map(Duration::from_secs);
        // By the server's own clock, where it tells it.
        let now = date(&header::DATE).unwrap_or_else(SystemTime::now);
        let wait = in_seconds.or_else(|| date(&header::RETRY_AFTER)?.duration_since(now).ok())?;
        Some(wait.min(LONGEST_RETRY_AFTER))
    }

    pub(super) fn chunk(&self, cancelled: &dyn Fn() -> bool) -> Result<Option<Vec<u8>>> {
        match self.exchange.next(cancelled)? {
            Event::Data(bytes) => Ok(Some(bytes)),
            Event::Failed(error) => Err(self.blame(explain::body(&error))),
            Event::End | Event::Head(_) => Ok(None),
        }
    }
}
