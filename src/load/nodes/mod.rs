//! A node's role. The store is all that nodes share: the leader publishes there, and followers read it.
//!
//! Three things make a node a follower, and a promotion ends them in this order:
//!
//! 1. The mark in its home (`catalog::is_followers_home`), which a start and the commands go by.
//! 2. `Catalog::is_following`, which refuses commits, and gives the node its [`Role`].
//! 3. `Config::is_published`: the files in force are the leader's, and were not checked for loading here.

mod definitions;
mod follower;
mod promotion;
mod role;

pub(super) use definitions::write_published_files;
pub(crate) use follower::await_first_publication;
pub(crate) use role::{Node, NodeStatus, Role};
