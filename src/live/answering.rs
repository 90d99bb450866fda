//! From a query to its answer, through the result cache.

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use jiff::tz::TimeZone;

use super::cursor::Cursor;
use super::names::Names;
use super::planner::{self, Planned};
use super::results::{Asked, Body, CacheKey};
use super::tallies::Section;
use super::{Caller, Live, Snapshot};
use crate::engine::Generation;
use crate::engine::folder::Owner;
use crate::model::query::{Filter, Numbers, Query};
use crate::model::scan::Found;
use crate::model::{AttributeType, GenerationName, JsonNames, Result, Value, time};

/// A query with its generations pinned and its caller's rights applied. Every way to rows starts from one.
pub(crate) struct Prepared {
    pub(super) query: Query,
    /// The dataset's own first, then its dimensions'.
    pub(super) generations: Vec<Arc<Generation>>,
    row_filter: Option<Filter>,
    /// For a cursor under a row filter: the dimensions as they are now, which may have withdrawn rows since.
    live_dimensions: Option<Vec<Arc<Generation>>>,
    after: Option<u64>,
    /// Whether the dataset's cache is on.
    caches: bool,
    snapshot: Arc<Snapshot>,
    started: Instant,
    batch_started: Instant,
}

impl Live {
    /// Waits for nothing unless the query names a generation or a cursor.
    pub(crate) fn prepare(
        &self,
        snapshot: &Arc<Snapshot>,
        dataset: &str,
        query: Query,
        caller: &Caller,
    ) -> Result<Prepared> {
        let started = Instant::now();
        let row_filter = caller.row_filter(dataset)?.cloned();
        let (key, definition) = snapshot.config.dataset(dataset)?;
        let cursor = query.cursor.as_deref().map(|text| Cursor::decode(text, &self.catalog.owner)).transpose()?;
        if cursor.as_ref().is_some_and(|cursor| {
            cursor.fingerprint != Cursor::fingerprint(&query, row_filter.as_ref())
                || cursor.generations[0].dataset != *key
        }) {
            bail!(
                InvalidCursor,
                "the cursor belongs to another query; send it with the same search, filter, sort and grant"
            );
        }
        let own = match (cursor.as_ref().map(|cursor| &cursor.generations[0]), &query.generation) {
            (Some(name), _) => self.pinned(snapshot, name, caller, true)?,
            (None, Some(name)) if name.dataset != *key => bail!(InvalidQuery, "{name} is not a generation of {key}"),
            (None, Some(name)) => self.pinned(snapshot, name, caller, false)?,
            (None, None) => snapshot.serving(key)?.clone(),
        };
        let is_live = snapshot.generations.get(key).is_some_and(|live| live.name == own.name);
        let mut generations = vec![own.clone()];
        for dimension in own.schema.lookups.iter().map(|lookup| &lookup.dataset) {
            let sibling = GenerationName { dataset: dimension.clone(), job: own.name.job };
            let generation =
                match cursor.iter().flat_map(|cursor| &cursor.generations).find(|name| name.dataset == *dimension) {
                    _ if generations.iter().any(|known| known.name.dataset == *dimension) => continue,
                    Some(name) => Some(self.pinned(snapshot, name, caller, true)?),
                    // Held facts go with the dimension that their job holds too.
                    None if !is_live && self.is_held(&sibling) => Some(self.pinned(snapshot, &sibling, caller, false)?),
                    None => snapshot.generations.get(dimension).cloned(),
                };
            generations.extend(generation);
        }
        let mut live_dimensions = None;
        if cursor.is_some() && row_filter.is_some() {
            let live = own.schema.lookups.iter().filter_map(|lookup| snapshot.generations.get(&lookup.dataset));
            live_dimensions = Some(live.cloned().collect());
        }
        Ok(Prepared {
            query,
            live_dimensions,
            generations,
            row_filter,
            after: cursor.map(|cursor| cursor.position),
            caches: definition.cache,
            snapshot: snapshot.clone(),
            started,
            batch_started: started,
        })
    }

    fn is_held(&self, name: &GenerationName) -> bool {
        self.catalog.state().generation(name).is_some_and(|record| record.status == crate::catalog::Status::Held)
    }

    /// The answer to a request whose very text [`Self::cached`] has answered from the live generations.
    pub(crate) fn repeated(
        &self,
        snapshot: &Arc<Snapshot>,
        dataset: &str,
        text: &[u8],
        caller: &Caller,
    ) -> Option<Vec<u8>> {
        let pinned = self.prepare(snapshot, dataset, Query::default(), caller).ok()?;
        let body = self.results.get(&pinned.cache_key(Some(text))?)?;
        Some(self.finish(&pinned, &body, true))
    }

    /// The answer, if it needs no work. The query, read from `text`, names no generation and no cursor.
    pub(crate) fn cached(&self, prepared: &Prepared, text: &[u8]) -> Option<Vec<u8>> {
        let body = self.results.get(&prepared.cache_key(None)?)?;
        self.results.insert(prepared.cache_key(Some(text))?, body.clone());
        Some(self.finish(prepared, &body, true))
    }

    pub(crate) fn answer(&self, prepared: Prepared) -> Result<Vec<u8>> {
        let key = prepared.cache_key(None);
        if let Some(body) = key.as_ref().and_then(|key| self.results.get(key)) {
            return Ok(self.finish(&prepared, &body, true));
        }
        let planned = prepared.plan()?;
        let found = prepared.generations[0].scan(&planned.scan)?;
        let body = Body {
            has_cursor: found.last.is_some(),
            json: render(&prepared, &planned, found, &self.catalog.owner).into(),
        };
        if let Some(key) = key {
            self.results.insert(key, body.clone());
        }
        Ok(self.finish(&prepared, &body, false))
    }

    fn finish(&self, prepared: &Prepared, body: &Body, cached: bool) -> Vec<u8> {
        // Generations that were asked for by name already have their lease.
        let snapshot = &prepared.snapshot;
        let is_live = |generation: &&Arc<Generation>| {
            snapshot.generations.get(&generation.name.dataset).is_some_and(|live| Arc::ptr_eq(live, generation))
        };
        for generation in prepared.generations.iter().filter(|_| body.has_cursor).filter(is_live) {
            self.leases.renew(
                generation,
                snapshot.config.settings.server.cursor_lifetime.0,
                prepared.after.is_some(),
                false,
            );
        }
        if cached { &self.metrics.cache_hits } else { &self.metrics.cache_misses }.inc();
        let took = prepared.started.elapsed();
        self.metrics.query_seconds.observe(took.as_secs_f64());
        let mut json = Vec::with_capacity(body.json.len() + 48);
        json.extend(&*body.json);
        let _ =
            write!(json, r#","cached":{cached},"took_ms":{}.{:03}}}"#, took.as_millis(), took.subsec_micros() % 1_000);
        json
    }
}

impl Prepared {
    pub(crate) fn generation(&self) -> &Generation {
        &self.generations[0]
    }

    /// Makes the time limit count from the start of a batch.
    pub(crate) fn in_batch_since(self, batch_started: Instant) -> Self {
        Self { batch_started, ..self }
    }

    /// For the query, or for the `text` that it came as. `None` where the dataset's cache is off.
    fn cache_key(&self, text: Option<&[u8]>) -> Option<CacheKey> {
        let parsed = || Asked::Parsed(serde_json::to_vec(&self.query).unwrap_or_default());
        let read = self.generations.iter().chain(self.live_dimensions.as_deref().unwrap_or_default());
        self.caches.then(|| CacheKey {
            generations: read.map(|generation| generation.name.clone()).collect(),
            config_version: self.snapshot.config.version,
            row_filter: serde_json::to_vec(&self.row_filter).unwrap_or_default(),
            asked: text.map_or_else(parsed, |text| Asked::Written(text.to_vec())),
        })
    }

    fn fields(&self) -> Result<Names<'_>> {
        let zone = self.query.timezone.as_deref().map_or(Ok(TimeZone::UTC), time::zone)?;
        Ok(Names {
            generation: self.generation(),
            dimensions: &self.generations[1..],
            language: self.query.language.as_deref(),
            zone,
        })
    }

    pub(crate) fn kind_of(&self, attribute: &str) -> Result<AttributeType> {
        Ok(self.fields()?.field(attribute)?.kind)
    }

    pub(super) fn plan(&self) -> Result<Planned> {
        let mut grants = Vec::new();
        if let Some(row_filter) = &self.row_filter {
            grants.push(planner::granted(row_filter, self.generation(), &self.generations[1..])?);
            if let Some(dimensions) = &self.live_dimensions {
                grants.push(planner::granted(row_filter, self.generation(), dimensions)?);
            }
        }
        let mut planned = planner::plan(&self.query, &self.fields()?, grants)?;
        planned.scan.deadline = self.batch_started.checked_add(self.snapshot.config.settings.limits.query_time.0);
        if self.after.is_some() {
            // The first page has already skipped `offset` rows.
            (planned.scan.page.after, planned.scan.page.offset) = (self.after, 0);
        }
        Ok(planned)
    }

    /// The rows that match.
    pub(crate) fn count(&self) -> Result<u64> {
        self.generation().count(&self.plan()?.scan.predicate)
    }

    pub(super) fn quotes_numbers(&self) -> bool {
        self.query.numbers == Some(Numbers::String)
    }
}

pub(super) fn write_rows(columns: &[String], rows: &[Vec<Value>], quoted: bool, out: &mut Vec<u8>) {
    let names = JsonNames::new(columns.iter().map(String::as_str));
    out.push(b'[');
    for (position, row) in rows.iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        names.write_object(row, out, quoted);
    }
    out.push(b']');
}

fn render(prepared: &Prepared, planned: &Planned, mut found: Found, home: &Owner) -> Vec<u8> {
    // Writing to a `Vec` cannot fail.
    let (mut out, quoted) = (Vec::with_capacity(16 << 10), prepared.quotes_numbers());
    let _ = write!(out, r#"{{"generation":"{}","total":{},"rows":"#, prepared.generation().name, found.total);
    write_rows(&planned.columns, &found.rows, quoted, &mut out);
    let cursor = found.last.map(|position| {
        let generations = prepared.generations.iter().map(|generation| generation.name.clone()).collect();
        Cursor {
            generations,
            fingerprint: Cursor::fingerprint(&prepared.query, prepared.row_filter.as_ref()),
            position,
        }
        .encode(home)
    });
    out.extend(br#","cursor":"#);
    let _ = serde_json::to_writer(&mut out, &cursor);
    for (section, member) in [(Section::Facets, "facets"), (Section::Metrics, "metrics"), (Section::Groups, "groups")] {
        let _ = write!(out, r#","{member}":"#);
        let start = out.len();
        for (listing, table) in
            planned.listings.iter().zip(&mut found.tables).filter(|(listing, _)| listing.section == section)
        {
            if section == Section::Metrics {
                JsonNames::new(listing.columns.iter().map(String::as_str)).write_object(
                    &table.rows[0],
                    &mut out,
                    quoted,
                );
                continue;
            }
            out.push(if out.len() == start { b'{' } else { b',' });
            let _ = serde_json::to_writer(&mut out, &listing.name);
            let _ = write!(
                out,
                r#":{{"total":{},"{}":"#,
                table.total,
                if section == Section::Facets { "values" } else { "rows" }
            );
            table.rows.iter_mut().for_each(|row| listing.label(row));
            write_rows(&listing.columns, &table.rows, quoted, &mut out);
            out.push(b'}');
        }
        out.extend(match section {
            _ if out.len() == start => &b"{}"[..],
            Section::Metrics => b"",
            _ => b"}",
        });
    }
    out
}
