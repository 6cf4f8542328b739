//! The instruction sets: a few lines of intrinsics for each, behind the traits that the kernels are
//! written in.

/// Defines `enable`, and methods that are each one expression of intrinsics.
#[allow(unused_macros)]
macro_rules! intrinsics {
    ($features:literal; $(fn $name:ident($($parameter:ident: $type:ty),*) = $body:expr;)*) => {
        #[inline(always)]
        fn enable(self, work: impl FnOnce()) {
            #[target_feature(enable = $features)]
            #[inline(never)]
            fn enabled(work: impl FnOnce()) {
                work();
            }
            // SAFETY: `self` exists only where the features were detected.
            unsafe { enabled(work) }
        }

        $(#[inline(always)]
        fn $name(self, $($parameter: $type),*) -> Self::Vector {
            // SAFETY: `self` exists only where the features were detected.
            unsafe { $body }
        })*
    };
}

#[cfg(test)]
pub mod model;
#[cfg(target_arch = "aarch64")]
pub mod neon;
#[cfg(target_arch = "x86_64")]
pub mod x86;
