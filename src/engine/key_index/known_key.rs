//! What an index has of one key.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct KnownKey {
    pub number: usize,
    pub note: u32,
}
