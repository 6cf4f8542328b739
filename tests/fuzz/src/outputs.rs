//! What other programs print.

use command::{Reading, Rules};
use std::sync::LazyLock;

static PRESETS: LazyLock<Vec<Rules>> = LazyLock::new(|| {
    let read = |name| Rules::read(Some(name), &[]).unwrap();
    command::PRESETS.into_iter().map(read).collect()
});

/// The first byte chooses the preset.
pub fn preset(text: &str) -> bool {
    let first = text.bytes().next().unwrap_or(0);
    let mut reading = Reading::new(&PRESETS[usize::from(first) % PRESETS.len()]);
    for line in text.lines().skip(1) {
        reading.add_line(line);
    }
    let Ok(figures) = reading.finish() else {
        return false;
    };
    for figure in figures.measurements {
        assert!(figure.value.is_finite(), "{figure:?}");
    }
    true
}

pub fn tool(text: &str) -> bool {
    let values = nodebench::fuzzing::figures_in(text);
    assert!(values.iter().all(|value| value.is_finite()));
    !values.is_empty()
}
