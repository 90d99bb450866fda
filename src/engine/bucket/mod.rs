//! A staging folder in S3: its objects, and the backups that are made of them.

mod backup;
mod backups;
mod objects;
mod transport;

pub(super) use backup::{BucketBackup, ObjectSizes};
