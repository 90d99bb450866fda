//! A node's role. The store is all that nodes share: the leader publishes there, and followers read it.

mod definitions;
mod follower;
mod promotion;
mod role;

pub(super) use definitions::write_published_files;
pub(crate) use follower::await_first_publication;
pub(crate) use role::{Node, NodeStatus, Role};
