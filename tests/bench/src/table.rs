//! Figures beside their baselines and goals, as a Markdown table.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use sandbar_tests::Request;

pub struct Table(Vec<[String; 5]>);

impl Default for Table {
    fn default() -> Self {
        Self(vec![["Measure", "Figure", "Baseline", "Goal", "Result"].map(str::to_owned)])
    }
}

impl Table {
    pub fn judge(&mut self, measure: &str, figure: &str, baseline: &str, goal: &str, is_met: bool) {
        self.push([measure, figure, baseline, goal, if is_met { "met" } else { "missed" }]);
    }

    /// The goal is a multiple of the baseline.
    pub fn compare(&mut self, measure: &str, figure: Duration, (baseline, of): (Duration, &str), most: f64) {
        let ratio = figure.div_duration_f64(baseline);
        let (figure, baseline) = (format!("{}, {ratio:.2} times", time(figure)), format!("{} {of}", time(baseline)));
        self.judge(measure, &figure, &baseline, &format!("at most {most} times"), ratio <= most);
    }

    pub fn expect_none(&mut self, measure: &str, count: usize) {
        self.judge(measure, &count.to_string(), "", "none", count == 0);
    }

    pub fn limit_memory(&mut self, measure: &str, kib: u32, most_mib: u32) {
        self.compare_memory(measure, kib, (most_mib * 1024, "allowed"), 1.0);
    }

    pub fn compare_memory(&mut self, measure: &str, kib: u32, (baseline, of): (u32, &str), most: f64) {
        let ratio = f64::from(kib) / f64::from(baseline);
        let (figure, baseline) = (format!("{}, {ratio:.2} times", mib(kib)), format!("{} {of}", mib(baseline)));
        self.judge(measure, &figure, &baseline, &format!("at most {most} times"), ratio <= most);
    }

    /// A ratio with no goal.
    pub fn relate(&mut self, measure: &str, figure: Duration, (baseline, of): (Duration, &str)) {
        let figure = format!("{}, {:.2} times", time(figure), figure.div_duration_f64(baseline));
        self.push([measure, &figure, &format!("{} {of}", time(baseline)), "", ""]);
    }

    /// A figure with no goal.
    pub fn note(&mut self, measure: &str, figure: &str) {
        self.push([measure, figure, "", "", ""]);
    }

    fn push(&mut self, row: [&str; 5]) {
        eprintln!("  {}: {}  {}", row[0], row[1], row[2]);
        self.0.push(row.map(str::to_owned));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = [0, 1, 2, 3, 4].map(|column| self.0.iter().map(|row| row[column].len()).max().unwrap_or(0));
        let rule = widths.map(|width| "-".repeat(width));
        for row in self.0.iter().take(1).chain([&rule]).chain(self.0.iter().skip(1)) {
            for (cell, width) in row.iter().zip(widths) {
                write!(formatter, "| {cell:width$} ")?;
            }
            writeln!(formatter, "|")?;
        }
        Ok(())
    }
}

pub fn time(duration: Duration) -> String {
    match duration.as_millis() {
        ..10 => format!("{:.1} ms", duration.as_secs_f64() * 1000.0),
        millis @ 10..1000 => format!("{millis} ms"),
        1000..10_000 => format!("{:.2} s", duration.as_secs_f64()),
        10_000..100_000 => format!("{:.1} s", duration.as_secs_f64()),
        _ => format!("{:.0} s", duration.as_secs_f64()),
    }
}

pub fn mib(kib: u32) -> String {
    format!("{:.1} MiB", f64::from(kib) / 1024.0)
}

/// By nearest rank, so the 99th of fewer than 100 samples is the worst.
pub fn percentile(samples: impl IntoIterator<Item = Duration>, percent: usize) -> Duration {
    let mut samples = Vec::from_iter(samples);
    samples.sort_unstable();
    samples.get((samples.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

/// Such as `2 events, 7 sandboxnodes/status`.
pub fn tally(writes: &[Request]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for write in writes {
        *counts.entry(&write.resource).or_default() += 1;
    }
    counts.iter().map(|(resource, count)| format!("{count} {resource}")).collect::<Vec<_>>().join(", ")
}
