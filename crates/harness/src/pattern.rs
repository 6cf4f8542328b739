//! Payloads that can be told apart and checked.

/// The bytes of one sender's message. Every position has its own value, so a shifted or swapped
/// message differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Pseudo-random bytes from this seed.
    Bytes(u64),
    /// The doubles `base + step · (index mod 251)`: small whole numbers, whose sums are exact in
    /// any order.
    Doubles {
        /// The first element.
        base: u64,
        /// The rise from one element to the next.
        step: u64,
    },
}

impl Pattern {
    /// The eight bytes at this index.
    fn word(self, index: u64) -> [u8; 8] {
        match self {
            Self::Bytes(seed) => {
                let mixed = (seed.wrapping_mul(0xd1b5_4a32_d192_ed03) ^ index)
                    .wrapping_add(1)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15);
                (mixed ^ (mixed >> 29) ^ (mixed >> 56)).to_ne_bytes()
            }
            Self::Doubles { base, step } => ((base + step * (index % 251)) as f64).to_ne_bytes(),
        }
    }

    /// Writes the pattern.
    pub fn write(self, bytes: &mut [u8]) {
        for (index, chunk) in bytes.chunks_mut(8).enumerate() {
            chunk.copy_from_slice(&self.word(index as u64)[..chunk.len()]);
        }
    }

    /// Writes what differs from the pattern in every byte, so that a message that never came is
    /// caught.
    pub fn write_opposite(self, bytes: &mut [u8]) {
        self.write(bytes);
        for byte in bytes {
            *byte = !*byte;
        }
    }

    /// The offset of the first byte that differs from the pattern.
    pub fn first_difference(self, bytes: &[u8]) -> Option<usize> {
        for (index, chunk) in bytes.chunks(8).enumerate() {
            let expected = self.word(index as u64);
            for (offset, &found) in chunk.iter().enumerate() {
                if found != expected[offset] {
                    return Some(8 * index + offset);
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_flipped_byte_is_found() {
        for length in [0, 1, 4, 7, 8, 9, 100] {
            let pattern = Pattern::Bytes(3);
            let mut bytes = vec![0; length];
            pattern.write_opposite(&mut bytes);
            let first_byte = if length > 0 { Some(0) } else { None };
            assert_eq!(pattern.first_difference(&bytes), first_byte);
            pattern.write(&mut bytes);
            assert_eq!(pattern.first_difference(&bytes), None);
            if length >= 4 {
                assert!(Pattern::Bytes(4).first_difference(&bytes).is_some());
            }
            for at in 0..length {
                bytes[at] ^= 1;
                assert_eq!(pattern.first_difference(&bytes), Some(at));
                bytes[at] ^= 1;
            }
        }
    }
}
