//! Medians and percentiles. Every crate takes them from here.

/// Which value stands for a percentile that falls between two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The lower of the two.
    Lower,
    /// The greater of the two.
    Upper,
    /// The nearer of the two, as NumPy's `nearest` has it.
    Nearest,
    /// The least value that has that share of all values at or below it.
    Covering,
}

/// The index of a percentile among `count` values in rising order. `share` is from 0 to 1.
pub fn place(count: usize, share: f64, pick: Pick) -> usize {
    let exact = share * count.saturating_sub(1) as f64;
    let place = match pick {
        Pick::Lower => exact.floor(),
        Pick::Upper => exact.ceil(),
        Pick::Nearest => exact.round_ties_even(),
        Pick::Covering => (share * count as f64).ceil() - 1.0,
    };
    place.max(0.0) as usize
}

/// The values in rising order.
pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

/// A percentile of values that are in rising order. There must be at least one.
pub fn percentile(sorted: &[f64], share: f64, pick: Pick) -> f64 {
    sorted[place(sorted.len(), share, pick)]
}

/// A percentile on the straight line between the two nearest values, as pandas has it.
pub fn interpolated(sorted: &[f64], share: f64) -> f64 {
    let lower = percentile(sorted, share, Pick::Lower);
    let upper = percentile(sorted, share, Pick::Upper);
    let fraction = (share * (sorted.len() - 1) as f64).fract();
    lower + (upper - lower) * fraction
}

/// The bin of a histogram that holds a percentile. `counts` has the number of values in each bin.
pub fn percentile_bin(counts: &[u64], share: f64, pick: Pick) -> usize {
    let total: u64 = counts.iter().sum();
    let wanted = place(total as usize, share, pick) as u64;
    let mut seen = 0;
    for (bin, count) in counts.iter().enumerate() {
        seen += count;
        if seen > wanted {
            return bin;
        }
    }
    0
}

/// The median of values in any order, or `None` when there are none.
pub fn median(values: impl IntoIterator<Item = f64>, pick: Pick) -> Option<f64> {
    median_by(values, |&value| value, pick)
}

/// The item whose `value` is the median, or `None` when there are no items.
pub fn median_by<T>(
    items: impl IntoIterator<Item = T>,
    value: impl Fn(&T) -> f64,
    pick: Pick,
) -> Option<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_by(|a, b| value(a).total_cmp(&value(b)));
    let middle = place(items.len(), 0.5, pick);
    items.into_iter().nth(middle)
}

/// The arithmetic mean.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The geometric mean.
pub fn geometric_mean(values: &[f64]) -> f64 {
    let logarithms: f64 = values.iter().map(|value| value.ln()).sum();
    (logarithms / values.len() as f64).exp()
}

/// The standard deviation of a sample. It takes two values.
pub fn deviation(values: &[f64]) -> Option<f64> {
    if values.len() < 2 {
        return None;
    }
    let mean = mean(values);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some((squares / (values.len() - 1) as f64).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_numpys() {
        // The right values are those of numpy.percentile, by the methods lower, higher, nearest,
        // inverted_cdf and linear.
        let values = [10.0, 20.0, 30.0, 40.0];
        let picks = [Pick::Lower, Pick::Upper, Pick::Nearest, Pick::Covering];
        for (share, picked, linear) in [
            (0.0, [10.0, 10.0, 10.0, 10.0], 10.0),
            (0.25, [10.0, 20.0, 20.0, 10.0], 17.5),
            (0.5, [20.0, 30.0, 30.0, 20.0], 25.0),
            (0.75, [30.0, 40.0, 30.0, 30.0], 32.5),
            (1.0, [40.0, 40.0, 40.0, 40.0], 40.0),
        ] {
            assert_eq!(picks.map(|pick| percentile(&values, share, pick)), picked);
            assert_eq!(interpolated(&values, share), linear);
        }
    }

    #[test]
    fn a_median_needs_no_order_and_nothing_has_none() {
        assert_eq!(median([9.0, 1.0, 5.0], Pick::Upper), Some(5.0));
        assert_eq!(median([9.0, 1.0], Pick::Lower), Some(1.0));
        assert_eq!(median([], Pick::Upper), None);
    }

    #[test]
    fn a_histogram_gives_the_bin_of_the_value() {
        let counts = [0, 98, 0, 1, 1];
        let bins =
            [0.0, 0.5, 0.99, 1.0].map(|share| percentile_bin(&counts, share, Pick::Covering));
        assert_eq!(bins, [1, 1, 3, 4]);
    }
}
