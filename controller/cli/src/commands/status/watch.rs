//! `status --watch`. A terminal is redrawn. Anything else gets a new report for each change.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::report::Report;
use crate::cluster::{Cluster, Fleet, Mirror};
use crate::output::{Format, Output, Page, Tone, print, remark};

const REDRAW: Duration = Duration::from_millis(500);
const CURSOR_HOME: &str = "\x1b[H";
const ERASE_TO_LINE_END: &str = "\x1b[K";
const ERASE_BELOW: &str = "\x1b[J";

pub async fn run(cluster: &Cluster, fleet: Fleet, pools: &[String], all: bool, output: Output) -> Result<()> {
    let mut mirror = Mirror::start(cluster, fleet);
    let (mut shown, mut warned, mut pause) = (None, None, Duration::ZERO);
    loop {
        mirror.follow_for(std::mem::replace(&mut pause, REDRAW)).await;
        let report = Report::of(&mirror.fleet, pools, Timestamp::now());
        let warning = mirror.trouble().map(|cause| format!("This may be out of date: {cause}"));
        if let Some((columns, rows)) = output.screen() {
            let text = output.render(&report, |report| {
                let mut page = Page::default();
                page.line(warning.iter().map(|warning| Tone::Bad.of(warning)));
                page.append(report.page(all));
                page.clipped(columns.saturating_sub(1), rows.saturating_sub(1))
            })?;
            print(&format!("{CURSOR_HOME}{}{ERASE_BELOW}", text.replace('\n', &format!("{ERASE_TO_LINE_END}\n"))))?;
            continue;
        }
        if warning.is_some() != warned.is_some() {
            remark(warning.as_deref().unwrap_or("In touch with the API server again."));
        }
        warned = warning;
        if shown.as_ref().is_none_or(|old: &Report| (&old.pools, &old.orphans) != (&report.pools, &report.orphans)) {
            let heading = match output.format {
                None => format!("--- {:.0}\n", report.now),
                Some(Format::Yaml) => "---\n".to_owned(),
                Some(Format::Json) => String::new(),
            };
            print(&(heading + &output.render(&report, |report| report.page(all))?))?;
            shown = Some(report);
        }
    }
}
