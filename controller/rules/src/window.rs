//! Maintenance windows.

use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use sandbar_api::{Day, Window};

use crate::time::after;

/// A window lasts a week at most, and a day is added for changes of the clock.
const DAYS_AROUND: i32 = 8;

/// Whether disruptive changes may start, and for how long that answer holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Opening {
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    /// As `open until TIME`.
    fn opening(window: &Value, now: &str) -> String {
        let opening = Opening::at(&[from_value(window.clone()).unwrap()], now.parse().unwrap());
        format!("{} until {}", if opening.is_open { "open" } else { "closed" }, opening.until.unwrap())
    }

    #[test]
    fn a_window_opens_on_its_own_day_and_crosses_midnight() {
        let window = json!({"days": ["Sat"], "start": "22:00", "duration": "4h", "timeZone": "Asia/Tokyo"});
        assert_eq!(opening(&window, "2026-03-28T12:59:59Z"), "closed until 2026-03-28T13:00:00Z");
        assert_eq!(opening(&window, "2026-03-28T13:00:00Z"), "open until 2026-03-28T17:00:00Z");
        assert_eq!(opening(&window, "2026-03-29T01:59:00+09:00"), "open until 2026-03-28T17:00:00Z");
        assert_eq!(opening(&window, "2026-03-28T17:00:00Z"), "closed until 2026-04-04T13:00:00Z");
    }

    #[test]
    fn a_window_opens_once_on_the_days_that_the_clock_changes() {
        let window = json!({"start": "02:30", "duration": "20m", "timeZone": "Europe/Berlin"});
        assert_eq!(opening(&window, "2026-03-29T00:00:00Z"), "closed until 2026-03-29T01:30:00Z");
        assert_eq!(opening(&window, "2026-10-25T00:30:00Z"), "open until 2026-10-25T00:50:00Z");
        assert_eq!(opening(&window, "2026-10-25T01:30:00Z"), "closed until 2026-10-26T01:30:00Z");
    }
}
