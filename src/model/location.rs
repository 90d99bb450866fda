//! Where backups and publications are kept: on a disk, or in a bucket of S3.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use super::error::Result;

/// A file or a folder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Location {
    Disk(PathBuf),
    Bucket(BucketPath),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BucketPath {
    pub bucket: String,
    /// With no slash at either end. It is empty for the whole bucket.
    pub key: String,
}

impl BucketPath {
    fn parse(written: &Path) -> Option<Self> {
        let (_, rest) = written.to_str()?.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"))?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self { bucket: bucket.to_owned(), key: key.trim_matches('/').to_owned() })
    }

    pub(crate) fn join(&self, name: impl Display) -> Self {
        let key = if self.key.is_empty() { name.to_string() } else { format!("{}/{name}", self.key) };
        Self { bucket: self.bucket.clone(), key }
    }

    /// The folder that it is in, and its own name.
    pub(crate) fn split(&self) -> (Self, &str) {
        let (parent, name) = self.key.rsplit_once('/').unwrap_or(("", &self.key));
        (Self { bucket: self.bucket.clone(), key: parent.to_owned() }, name)
    }
}

impl Location {
    /// `written` is `s3://BUCKET/PREFIX`, an absolute path, or a path from the home.
    pub(crate) fn of(home: &Path, written: &Path) -> Self {
        BucketPath::parse(written).map_or_else(|| Self::Disk(home.join(written)), Self::Bucket)
    }

    /// Refuses an address that would be taken for a folder, or that S3 would not take.
    pub(crate) fn check_written(written: &Path) -> Result<()> {
        let is_valid = match BucketPath::parse(written) {
            Some(BucketPath { bucket, key }) => {
                let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
                let has_odd_part = !key.is_empty() && key.split('/').any(|part| matches!(part, "" | "." | ".."));
                !bucket.is_empty() && bucket.chars().all(is_plain) && !has_odd_part
            }
            None => !written.to_string_lossy().contains("://"),
        };
        if !is_valid {
            bail!(InvalidConfig, "write a folder, or s3://BUCKET/PREFIX with its server in AWS_ENDPOINT_URL");
        }
        Ok(())
    }

    pub(crate) fn join(&self, name: impl Display) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(name.to_string())),
            Self::Bucket(path) => Self::Bucket(path.join(name)),
        }
    }

    pub(crate) fn on_disk(&self) -> Option<&Path> {
        if let Self::Disk(path) = self { Some(path) } else { None }
    }
}

impl Display for BucketPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "s3://{}/{}", self.bucket, self.key)
    }
}

impl Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(path) => path.display().fmt(formatter),
            Self::Bucket(path) => path.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_bucket_a_folder_or_refused() {
        for (written, backup) in [
            ("staging", "/home/staging/d-1"),
            ("/mnt/b", "/mnt/b/d-1"),
            ("s3://b", "s3://b/d-1"),
            ("s3://b/", "s3://b/d-1"),
            ("S3://b/x/y z/", "s3://b/x/y z/d-1"),
        ] {
            assert_eq!(Location::check_written(written.as_ref()), Ok(()));
            assert_eq!(Location::of("/home".as_ref(), written.as_ref()).join("d-1").to_string(), backup);
            assert_eq!(Location::of("/home".as_ref(), &Path::new(written).join("d-1")).to_string(), backup);
        }
        for written in ["s3://", "s3://key:secret@b/x", "s3://b/x//y", "s3://b/../x", "gs://b", "https://host/b"] {
            assert!(Location::check_written(written.as_ref()).is_err(), "{written}");
        }
    }
}
