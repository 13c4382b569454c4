//! Numbers as people read them.

/// Three figures of `value`, in the largest unit that keeps it at least 1.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step - 0.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 || value >= 99.95 { 0 } else { 1 + usize::from(value < 9.995) };
    let digits = format!("{value:.decimals$}");
    let digits =
        if decimals == 0 { &digits } else { digits.trim_end_matches('0').trim_end_matches('.') };
    format!("{digits} {}", units[unit])
}

pub fn time(nanoseconds: f64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"])
}

/// `part` over `whole`, and zero if there is no whole.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// "1 rank", or "4 ranks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_figures_in_the_nearest_unit() {
        let times = [0.0, 999.4, 999.6, 1234.0, 12_340.0, 1e5, 2e9, 7.2e12].map(time);
        assert_eq!(
            times,
            ["0 ns", "999 ns", "1 µs", "1.23 µs", "12.3 µs", "100 µs", "2 s", "7200 s"]
        );
        assert_eq!([8.0, 1000.0, 1024.0, 1536.0].map(bytes), ["8 B", "1000 B", "1 KiB", "1.5 KiB"]);
    }
}
