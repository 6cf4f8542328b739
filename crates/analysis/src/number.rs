//! Numbers as people read them.

/// A number with so many significant digits, or with all those before the point.
pub fn digits(value: f64, count: usize) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let decimals = count as f64 - 1.0 - value.abs().log10().floor();
    format!("{value:.*}", decimals.clamp(0.0, 12.0) as usize)
}

/// A share as a change, such as `-9.1%`.
pub fn percent(share: f64) -> String {
    format!("{:+.1}%", 100.0 * share)
}

/// Rounds as SuperBench does: to so many decimals, or below 1 to so many significant digits.
/// With 0 the number stays whole.
pub fn rounded(value: f64, digits: usize) -> f64 {
    if digits == 0 {
        return value;
    }
    let text = if value.abs() < 1.0 {
        format!("{value:.*e}", digits - 1)
    } else {
        format!("{value:.digits$}")
    };
    text.parse().unwrap_or(value)
}
