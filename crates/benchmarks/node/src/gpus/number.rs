//! Numbers in a GPU's formats.

use gpu::Element;
use half::{bf16, f16};

/// The significant bits of a float, or `None` for an integer.
pub fn digits(element: Element) -> Option<i32> {
    match element {
        Element::F64 => Some(53),
        Element::F32 => Some(24),
        Element::Tf32 | Element::F16 => Some(11),
        Element::Bf16 => Some(8),
        Element::E4m3 | Element::E4m3Fnuz => Some(4),
        Element::E5m2 => Some(3),
        Element::I8 | Element::U8 | Element::I32 | Element::I64 => None,
    }
}

/// The most that rounding to this type changes a value, as a share of it. An integer is exact.
pub fn rounding_error(element: Element) -> f64 {
    match digits(element) {
        Some(digits) => 0.5_f64.powi(digits),
        None => 0.0,
    }
}

/// The bits of an 8-bit float whose mantissa has so many bits, and whose exponent has this bias.
fn bits_of_fp8(value: f64, mantissa_bits: u32, bias: u32) -> u64 {
    const F32_MANTISSA_BITS: u32 = 23;
    const F32_BIAS: u32 = 127;
    let shortened = (value.abs() as f32).to_bits() >> (F32_MANTISSA_BITS - mantissa_bits);
    let magnitude = shortened.saturating_sub((F32_BIAS - bias) << mantissa_bits);
    let sign = if value < 0.0 { 0x80 } else { 0 };
    u64::from(sign | magnitude)
}

/// The bits of the nearest value. An 8-bit float takes only zero and its own normal numbers, and an
/// integer wraps.
fn bits(element: Element, value: f64) -> u64 {
    match element {
        Element::F64 => value.to_bits(),
        Element::F32 | Element::Tf32 => (value as f32).to_bits().into(),
        Element::F16 => f16::from_f64(value).to_bits().into(),
        Element::Bf16 => bf16::from_f64(value).to_bits().into(),
        Element::E4m3 => bits_of_fp8(value, 3, 7),
        Element::E4m3Fnuz => bits_of_fp8(value, 3, 8),
        Element::E5m2 => bits_of_fp8(value, 2, 15),
        Element::I8 | Element::U8 | Element::I32 | Element::I64 => value as i64 as u64,
    }
}

/// The bytes of these values in a GPU's memory.
pub fn encode(element: Element, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        bytes.extend_from_slice(&bits(element, value).to_le_bytes()[..element.bytes()]);
    }
    bytes
}

/// The two fp4 (e2m1) numbers in a byte, from its low bits on.
pub fn decode_fp4(byte: u8) -> [f64; 2] {
    const MAGNITUDES: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    [byte & 0xf, byte >> 4].map(|bits| {
        let magnitude = MAGNITUDES[usize::from(bits & 7)];
        if bits & 8 == 0 { magnitude } else { -magnitude }
    })
}

/// What the kernel `compare` makes of the nearest value.
pub fn key(element: Element, value: f64) -> i64 {
    if digits(element).is_some() {
        // A float's sign and magnitude have the same order as its value.
        let magnitude = bits(element, value.abs()) as i64;
        if value < 0.0 { -magnitude } else { magnitude }
    } else {
        // The kernel reads every integer as signed, so the shifts extend its top bit.
        let unused_bits = 64 - 8 * element.bytes();
        ((bits(element, value) as i64) << unused_bits) >> unused_bits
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
    assert_eq!(key(Element::F16, -1.0), -0x3c00);
    assert_eq!(key(Element::U8, 255.0), -1);
    assert_eq!(key(Element::I32, -5.0), -5);
}
