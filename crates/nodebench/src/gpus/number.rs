//! Numbers in a GPU's formats.

use gpu::Element;
use half::{bf16, f16};

/// The significant bits of a float, or `None` for an integer.
pub fn digits(element: Element) -> Option<i32> {
    Some(match element {
        Element::F64 => 53,
        Element::F32 => 24,
        Element::Tf32 | Element::F16 => 11,
        Element::Bf16 => 8,
        Element::E4m3 | Element::E4m3Fnuz => 4,
        Element::E5m2 => 3,
        _ => return None,
    })
}

/// The bits of the nearest value. An 8-bit float takes only zero and its own normal numbers, and an integer wraps.
fn bits(element: Element, value: f64) -> u64 {
    let small = |mantissa: u32, bias: u32| {
        let magnitude = ((value.abs() as f32).to_bits() >> (23 - mantissa))
            .saturating_sub((127 - bias) << mantissa);
        u64::from(magnitude) | u64::from(value < 0.0) << 7
    };
    match element {
        Element::F64 => value.to_bits(),
        Element::F32 | Element::Tf32 => (value as f32).to_bits().into(),
        Element::F16 => f16::from_f64(value).to_bits().into(),
        Element::Bf16 => bf16::from_f64(value).to_bits().into(),
        Element::E4m3 => small(3, 7),
        Element::E4m3Fnuz => small(3, 8),
        Element::E5m2 => small(2, 15),
        _ => value as i64 as u64,
    }
}

pub fn encode(element: Element, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    values
        .into_iter()
        .flat_map(|value| {
            bits(element, value)
                .to_le_bytes()
                .into_iter()
                .take(element.bytes())
        })
        .collect()
}

/// What the kernel `compare` makes of the nearest value.
pub fn key(element: Element, value: f64) -> i64 {
    let unused = 64 - 8 * element.bytes();
    match digits(element) {
        Some(_) => bits(element, value.abs()) as i64 * if value < 0.0 { -1 } else { 1 },
        None => (bits(element, value) as i64) << unused >> unused,
    }
}

#[cfg(test)]
#[test]
fn small_floats_have_the_published_bits() {
    assert_eq!(
        encode(Element::E4m3, [1.0, -0.0625, 448.0, 0.0]),
        [0x38, 0x98, 0x7e, 0]
    );
    assert_eq!(
        encode(Element::E4m3Fnuz, [1.0, 240.0, -0.0]),
        [0x40, 0x7f, 0]
    );
    assert_eq!(encode(Element::E5m2, [1.0, 57344.0]), [0x3c, 0x7b]);
    assert_eq!(
        [
            key(Element::F16, -1.0),
            key(Element::U8, 255.0),
            key(Element::I32, -5.0)
        ],
        [-0x3c00, -1, -5]
    );
}
