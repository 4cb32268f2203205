//! How far a download has come, renewed seldom enough to stand in a status.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

/// Most downloads are over before the first report.
pub const FIRST_REPORT: Duration = Duration::from_secs(10);
const LATER_REPORTS: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    at: Timestamp,
    bytes: u64,
    total: Option<u64>,
    /// Bytes a second since the report before. `None` until the first.
    rate: Option<u64>,
}

impl Transfer {
    pub fn begun(at: Timestamp) -> Self {
        Self { at, bytes: 0, total: None, rate: None }
    }

    pub fn is_reported(&self) -> bool {
        self.rate.is_some()
    }

    pub fn advance(&mut self, bytes: u64, total: Option<u64>, now: Timestamp) {
        let since = now.duration_since(self.at).unsigned_abs();
        if since >= if self.is_reported() { LATER_REPORTS } else { FIRST_REPORT } {
            // The count starts over with each source.
            let rate = bytes.checked_sub(self.bytes).unwrap_or(bytes) / since.as_secs();
            *self = Self { at: now, bytes, total, rate: Some(rate) };
        }
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: u64| {
            if bytes >= 10 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{} KiB", bytes >> 10) }
        };
        let total = self.total.map(|total| format!(" of {}", size(total))).unwrap_or_default();
        write!(f, "{}{total} at {}/s", size(self.bytes), size(self.rate.unwrap_or(0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minute_and_a_half_of_downloading_gives_three_reports() {
        let (mut transfer, mut reports) = (Transfer::begun(Timestamp::UNIX_EPOCH), Vec::new());
        for second in 0..90 {
            transfer.advance(second << 19, Some(166 << 20), Timestamp::UNIX_EPOCH + Duration::from_secs(second));
            reports.extend(transfer.is_reported().then(|| transfer.to_string()));
        }
        reports.dedup();
        assert_eq!(reports, ["5120 KiB", "20 MiB", "35 MiB"].map(|done| format!("{done} of 166 MiB at 512 KiB/s")));
    }
}
