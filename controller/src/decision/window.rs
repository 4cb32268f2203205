//! Maintenance windows.

use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use sandbar_api::{Day, Window};

use super::after;

/// A window lasts a week at most, and a day is added for changes of the clock.
const DAYS_AROUND: i32 = 8;

/// Whether disruptive changes may start, and for how long that answer holds.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Opening {
    pub is_open: bool,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    /// What is wrong with a window, which then never opens.
    pub mistake: Option<String>,
}

impl Opening {
    pub fn at(windows: &[Window], now: Timestamp) -> Self {
        let (mut spans, mut mistake) = (Vec::new(), None);
        for (index, window) in windows.iter().enumerate() {
            match spans_around(window, now) {
                Ok(more) => spans.extend(more),
                Err(problem) => mistake = mistake.or(Some(format!("rollout.windows[{index}] never opens: {problem}"))),
            }
        }
        let closes = spans.iter().filter(|(start, end)| (*start..*end).contains(&now)).map(|(_, end)| *end).max();
        let opens = spans.iter().map(|(start, _)| *start).filter(|start| *start > now).min();
        Self { is_open: windows.is_empty() || closes.is_some(), since: now, until: closes.or(opens), mistake }
    }

    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.since <= now && self.until.is_none_or(|until| now < until)
    }
}

fn spans_around(window: &Window, now: Timestamp) -> Result<Vec<(Timestamp, Timestamp)>, String> {
    let zone = TimeZone::get(&window.time_zone)
        .map_err(|_| format!("the time zone {} is unknown; give one such as Europe/Berlin", window.time_zone))?;
    let start: Time = window.start.parse().map_err(|_| format!("{} is no time; write it as HH:MM", window.start))?;
    let today = zone.to_datetime(now).date();
    let spans = (-DAYS_AROUND..=DAYS_AROUND)
        .filter_map(|offset| today.checked_add(offset.days()).ok())
        .filter(|date| window.days.is_empty() || window.days.contains(&day(date.weekday())))
        // A time that the clock skips moves forward by the gap. One that it repeats counts the first time.
        .filter_map(|date| zone.to_timestamp(date.to_datetime(start)).ok())
        .map(|start| (start, after(start, window.duration)));
    Ok(spans.collect())
}

const fn day(weekday: Weekday) -> Day {
    match weekday {
        Weekday::Monday => Day::Mon,
        Weekday::Tuesday => Day::Tue,
        Weekday::Wednesday => Day::Wed,
        Weekday::Thursday => Day::Thu,
        Weekday::Friday => Day::Fri,
        Weekday::Saturday => Day::Sat,
        Weekday::Sunday => Day::Sun,
    }
}
