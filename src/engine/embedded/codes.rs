//! A list of codes, each in the fewest bytes that hold the highest.

#[derive(Clone)]
pub(super) enum Codes {
    Byte(Vec<u8>),
    Short(Vec<u16>),
    Word(Vec<u32>),
}

/// Runs the body on the codes as a slice of their own width.
macro_rules! with_codes {
    ($encoded:expr, |$codes:ident| $body:expr) => {
        match &$encoded.codes {
            $crate::engine::embedded::codes::Codes::Byte($codes) => $body,
            $crate::engine::embedded::codes::Codes::Short($codes) => $body,
            $crate::engine::embedded::codes::Codes::Word($codes) => $body,
        }
    };
}
pub(super) use with_codes;

/// A code of any width.
pub(super) trait Code: Copy {
    fn wide(self) -> u32;
    /// The code must fit.
    fn narrow(code: u32) -> Self;
    /// Whether it lies in `first..=first + span`, tested in the code's own width.
    fn within(self, first: u32, span: u32) -> bool;
}

macro_rules! codes {
    ($($width:ty),*) => {$(
        impl Code for $width {
            #[inline(always)]
            fn wide(self) -> u32 {
                self.into()
            }
            #[inline(always)]
            fn narrow(code: u32) -> Self {
                code as Self
            }
            #[inline(always)]
            fn within(self, first: u32, span: u32) -> bool {
                self.wrapping_sub(first as Self) <= span as Self
            }
        }
    )*};
}
codes!(u8, u16, u32);

impl Codes {
    pub(super) fn narrow(highest: u32, codes: impl Iterator<Item = u32>) -> Self {
        match highest {
            0..=0xff => Self::Byte(codes.map(|code| code as u8).collect()),
            0x100..=0xffff => Self::Short(codes.map(|code| code as u16).collect()),
            _ => Self::Word(codes.collect()),
        }
    }
}
