//! What staging leaves free, so that the kubelet evicts nobody because of it.

/// A level of free bytes or inodes: the higher of a share of the filesystem and an amount.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Threshold {
    pub percent: f64,
    pub amount: f64,
}

impl Threshold {
    /// Raises it to a value of the kubelet's, such as `15%` or `1.5Gi`. One that the kubelet would refuse is ignored.
    pub fn raise(&mut self, text: &str) {
        let text = text.trim();
        let units = ["k", "M", "G", "T", "P"].into_iter().zip(["Ki", "Mi", "Gi", "Ti", "Pi"]).zip(1..);
        let units = units.flat_map(|((ten, two), power)| [(ten, 1000_f64.powi(power)), (two, 1024_f64.powi(power))]);
        let number = |unit: &str| text.strip_suffix(unit)?.parse::<f64>().ok().filter(|number| number.is_finite());
        // To the kubelet, 100% means no threshold.
        self.percent = self.percent.max(number("%").filter(|percent| *percent < 100.0).unwrap_or(0.0));
        let amount = units.chain([("", 1.0)]).find_map(|(unit, factor)| Some(number(unit)? * factor));
        self.amount = self.amount.max(amount.unwrap_or(0.0));
    }

    #[expect(clippy::cast_precision_loss, clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a level")]
    fn level(self, total: u64) -> u64 {
        (total as f64 * self.percent / 100.0).max(self.amount) as u64
    }
}

/// The kubelet's eviction thresholds for the filesystem that is staged to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reserve {
    pub bytes: Threshold,
    pub inodes: Threshold,
}

impl Reserve {
    /// For a filesystem that the kubelet does not watch.
    pub const NONE: Self = Self::of_percent(0.0, 0.0);
    /// The kubelet's defaults, where it has one filesystem for itself and the images.
    pub const KUBELET_DEFAULT: Self = Self::of_percent(15.0, 5.0);

    const fn of_percent(bytes: f64, inodes: f64) -> Self {
        Self { bytes: Threshold { percent: bytes, amount: 0.0 }, inodes: Threshold { percent: inodes, amount: 0.0 } }
    }

    /// With a margin for what pods write meanwhile. No filesystem is filled to the brim, watched or not.
    pub(crate) fn bytes_of(&self, total: u64) -> u64 {
        const MOST: u64 = 2 << 30;
        self.bytes.level(total).saturating_add((total / 50).min(MOST)).max((total / 10).min(MOST))
    }

    pub(crate) fn inodes_of(&self, total: u64) -> u64 {
        self.inodes.level(total).saturating_add(total / 100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_threshold_holds_with_a_margin() {
        for (thresholds, gibibytes) in [
            (&[][..], 2),
            (&["10%", " 15%"], 17),
            (&["10%", "20Gi"], 22),
            (&["0.5Ti", "1G"], 514),
            (&["21474836480"], 22),
            (&["100%", "NaN%", "-5Gi", "much", ""], 2),
        ] {
            let mut reserve = Reserve::NONE;
            for text in thresholds {
                reserve.bytes.raise(text);
            }
            assert_eq!(reserve.bytes_of(100 << 30), gibibytes << 30, "{thresholds:?}");
        }
        assert_eq!(Reserve::KUBELET_DEFAULT.inodes_of(1000), 60);
    }
}
