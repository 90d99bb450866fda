//! Whether this node leads or follows, and how far behind it is.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::follower::Follower;
use crate::config::Auth;
use crate::live::Live;
use crate::load::config_store::ConfigStore;
use crate::load::events::{Event, Events};
use crate::model::{Code, Error, Result};

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = NodeRole)]
pub(crate) enum Role {
    Leader,
    Follower,
    /// Another node has taken its place. It should be started again as a follower.
    FormerLeader,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct NodeStatus {
    pub role: Role,
    /// The one that it answers from.
    pub publication: u64,
    /// The time since it last knew that it had the newest, or since its start. It is 0 on the leader.
    pub lag_seconds: f64,
    /// Where the leader is reached.
    pub leader: Option<String>,
    /// What keeps it from the newest publication, or that its roles are not the leader's.
    pub problem: Option<String>,
}

struct Progress {
    current_at: Instant,
    problem: Option<Error>,
    successor: Option<Successor>,
}

struct Successor {
    address: Option<String>,
}

pub(crate) struct Node {
    live: Arc<Live>,
    config: Arc<ConfigStore>,
    events: Events,
    progress: Mutex<Progress>,
    /// Held for a look at the store, and for a promotion.
    busy: Mutex<()>,
}

impl Node {
    pub(in crate::load) fn new(live: Arc<Live>, config: Arc<ConfigStore>, events: Events) -> Self {
        let progress = Mutex::new(Progress { current_at: Instant::now(), problem: None, successor: None });
        Self { live, config, events, progress, busy: Mutex::default() }
    }

    fn follower(&self) -> Follower<'_> {
        Follower { live: &self.live, config: &self.config, events: &self.events }
    }

    /// For a follower's start. It waits for the store only if its own disk lacks something.
    pub(in crate::load) fn start_following(&self) -> Result<()> {
        self.follower().serve_from_disk()?;
        if !self.follower().has_every_dataset() {
            self.look();
        }
        Ok(())
    }

    /// A follower takes the newest publication. A leader finds out whether it still is one.
    pub(in crate::load) fn look(&self) {
        let _one_at_a_time = self.busy.lock();
        let started = Instant::now();
        let outcome = match self.role() {
            Role::Follower => self.follower().look(),
            Role::Leader => self.look_for_successor(),
            Role::FormerLeader => return,
        };
        let roles = self.check_roles();
        let mut progress = self.progress.lock();
        if outcome.is_ok() && progress.successor.is_none() {
            progress.current_at = started;
        }
        let problem = outcome.and(roles).err();
        if let Some(error) = &problem
            && progress.problem.as_ref().is_none_or(|known| known.code != error.code)
        {
            tracing::warn!("this node goes on answering from what it has: {error}");
        }
        progress.problem = problem;
    }

    /// A role that was narrowed on the leader alone would stay wide here.
    fn check_roles(&self) -> Result<()> {
        if self.live.catalog.is_following()
            && let Some(leaders) = self.live.catalog.state().digest_of_roles()
            && self.live.config().settings.auth.as_ref().map(Auth::digest_of_roles) != Some(leaders)
        {
            bail!(
                InvalidConfig,
                "its `[auth.roles]` differ from the leader's; copy those to its liveset.toml, and reload"
            );
        }
        Ok(())
    }

    fn look_for_successor(&self) -> Result<()> {
        if let Some(state) = self.live.catalog.successor(&self.live.config())? {
            tracing::error!(leader = state.leader(), "another node has taken over; start this one again with --follow");
            self.progress.lock().successor = Some(Successor { address: state.leader().map(str::to_owned) });
            // Open pages would hear of no more loads, so their streams end, and they find another node.
            self.events.send(Event::Stopping);
        }
        Ok(())
    }

    pub(crate) fn role(&self) -> Role {
        if self.live.catalog.is_following() {
            Role::Follower
        } else if self.progress.lock().successor.is_some() {
            Role::FormerLeader
        } else {
            Role::Leader
        }
    }

    pub(crate) fn status(&self) -> NodeStatus {
        let (role, state) = (self.role(), self.live.catalog.state());
        let progress = self.progress.lock();
        NodeStatus {
            role,
            publication: state.number(),
            lag_seconds: if role == Role::Leader { 0.0 } else { progress.current_at.elapsed().as_secs_f64() },
            leader: match &progress.successor {
                Some(successor) => successor.address.clone(),
                None => state.leader().map(str::to_owned),
            },
            problem: progress.problem.as_ref().map(|problem| problem.message.clone()),
        }
    }

    /// A follower that has lost the store stays ready, or an outage of the store would take every node with it.
    pub(crate) fn check_ready(&self) -> Result<()> {
        if self.role() == Role::Follower && !self.follower().has_every_dataset() {
            bail!(Behind, "this node has yet to fetch a dataset");
        }
        self.check_is_current()
    }

    /// A former leader gets no later publication, so its answers would be stale for good.
    pub(crate) fn check_is_current(&self) -> Result<()> {
        if self.role() == Role::FormerLeader {
            self.check_leads().map_err(|error| error.coded(Code::Behind))
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_leads(&self) -> Result<()> {
        let cause = match self.role() {
            Role::Leader => return Ok(()),
            Role::Follower => "this node is a follower",
            Role::FormerLeader => "another node has taken over from this one, which should be started with --follow",
        };
        let place = self.status().leader.map_or(String::new(), |leader| format!(", at {leader}"));
        bail!(NotLeader, "{cause}; send this to the leader{place}")
    }

    /// Gives a line for each thing to know. A leader stays as it is.
    pub(in crate::load) fn promote(&self) -> Result<Vec<String>> {
        let _one_at_a_time = self.busy.lock();
        if self.role() != Role::Follower {
            self.look_for_successor()?;
            return self.check_leads().map(|()| Vec::new());
        }
        let report = self.follower().promote()?;
        self.progress.lock().problem = None;
        Ok(report)
    }
}
