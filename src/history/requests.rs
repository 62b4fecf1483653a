//! Keeps the numbers of each request to a model in memory, and counts each request once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::in_parallel;
use crate::agent::transcript::{Archive, ModelRequest, Source, SourceVersion, UsageReaderState};
use crate::config::{Config, ModelPrices};
use crate::model::{IN_FAST_MODE, Tokens, Usage};

/// A source that nothing has asked about for this long is forgotten.
pub const KEEP_UNUSED: Duration = Duration::from_hours(1);
/// How many of a source's latest requests a new record is compared with. Repeats that are further
/// apart are dropped when the requests are counted.
const RECENT_REQUESTS: usize = 8;

/// A [`ModelRequest`] in 48 bytes.
struct PackedRequest {
    key: u64,
    millisecond: i64,
    tokens: [u32; 4],
    hour_cache_tokens: u32,
    /// Zero if the agent has recorded none. Agents also record zero for a model that they do not
    /// know.
    recorded_cost: f32,
    /// An index into `SourceRequests::models`.
    model: u32,
    is_fast: bool,
    is_side_request: bool,
}

impl PackedRequest {
    fn new(request: &ModelRequest, model: usize) -> Self {
        let pack = |count: u64| count.try_into().unwrap_or(u32::MAX);
        let Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens } =
            request.tokens;
        Self {
            key: request.key,
            millisecond: request.at.as_millisecond(),
            tokens: [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens].map(pack),
            hour_cache_tokens: pack(request.hour_cache_tokens),
            recorded_cost: request.recorded_cost.unwrap_or(0.0) as f32,
            model: model as u32,
            is_fast: request.is_fast,
            is_side_request: request.is_side_request,
        }
    }

    fn tokens(&self) -> Tokens {
        let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens] =
            self.tokens.map(u64::from);
        Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens }
    }

    fn at(&self) -> Timestamp {
        Timestamp::from_millisecond(self.millisecond).unwrap_or_default()
    }

    fn cost(&self, prices: Option<ModelPrices>) -> Cost {
        match prices {
            Some(prices) => prices
                .cost(self.tokens(), self.hour_cache_tokens.into(), self.is_fast)
                .map_or(Cost::UnpricedFastMode, Cost::Dollars),
            None if self.recorded_cost > 0.0 => Cost::Dollars(self.recorded_cost.into()),
            None => Cost::UnpricedModel,
        }
    }

    /// Of two records of one request, the larger counts, because an early record may have only a
    /// part of the output. Of two equal records, the earlier is the original.
    fn replaces(&self, other: &Self) -> bool {
        (self.tokens().total(), other.millisecond) > (other.tokens().total(), self.millisecond)
    }
}

/// What has been read from one source.
#[derive(Default)]
pub struct SourceRequests {
    pub reading: UsageReaderState,
    version: Option<SourceVersion>,
    used_at: Option<Instant>,
    requests: Vec<PackedRequest>,
    models: Vec<String>,
    /// The last try to read the source has failed.
    pub is_unreadable: bool,
}

impl SourceRequests {
    fn read(&mut self, archive: &Archive, source: &Source, version: SourceVersion) {
        if archive.was_rewritten(source, &self.reading) {
            *self = Self { used_at: self.used_at, ..Self::default() };
        }
        let Self { reading, requests, models, .. } = self;
        let read = archive.read_usage(source, reading, &mut |request, model| {
            let model = if model.is_empty() { "unknown" } else { model };
            let index = models.iter().position(|known| known == model).unwrap_or_else(|| {
                models.push(model.to_owned());
                models.len() - 1
            });
            let new = PackedRequest::new(&request, index);
            match requests.iter_mut().rev().take(RECENT_REQUESTS).find(|known| known.key == new.key)
            {
                Some(known) if new.replaces(known) => *known = new,
                Some(_) => {}
                None => requests.push(new),
            }
        });
        requests.shrink_to_fit();
        self.is_unreadable = read.is_err();
        // After a failure no version is kept, so that the next update reads the source again.
        self.version = read.is_ok().then_some(version);
    }

    /// Returns the model and the size of the input of the conversation's latest own request.
    pub fn context(&self) -> Option<(&str, u64)> {
        let latest = self.requests.iter().rfind(|request| !request.is_side_request)?;
        Some((&self.models[latest.model as usize], latest.tokens().whole_input()))
    }
}

#[derive(Clone, Copy)]
pub enum Cost {
    Dollars(f64),
    UnpricedModel,
    /// The model has prices, but no `fast_factor`.
    UnpricedFastMode,
}

/// A request that counts, with its cost.
pub struct Counted<'a> {
    /// The index of the request's source in the list that was given.
    pub source: usize,
    pub at: Timestamp,
    pub model: &'a str,
    pub tokens: Tokens,
    pub cost: Cost,
    /// This is not one request, but what the agent's own total has beyond the recorded requests.
    pub is_extra: bool,
}

impl Counted<'_> {
    pub fn add_to(&self, usage: &mut Usage) {
        let Self { tokens, model, .. } = *self;
        match self.cost {
            Cost::Dollars(dollars) => usage.add(tokens, model, Some(dollars)),
            Cost::UnpricedModel => usage.add(tokens, model, None),
            Cost::UnpricedFastMode => usage.add(tokens, &format!("{model}{IN_FAST_MODE}"), None),
        }
    }
}

/// The requests in the sources of one archive.
#[derive(Default)]
pub struct RequestIndex(HashMap<Source, Mutex<SourceRequests>>);

impl RequestIndex {
    /// Reads what the sources have gained. Drops those that are gone from `sources`, and puts the
    /// rest in the order of their creation, so that an original comes before its fork.
    pub fn update(&mut self, archive: &Archive, sources: &mut Vec<Source>) {
        let mut stamped: Vec<_> =
            sources.drain(..).filter_map(|source| Some((source.version()?, source))).collect();
        stamped.sort_by(|(a, a_source), (b, b_source)| {
            (a.created, &a_source.file, &a_source.conversation).cmp(&(
                b.created,
                &b_source.file,
                &b_source.conversation,
            ))
        });
        let mut changed = Vec::new();
        for (version, source) in &stamped {
            let known = self.0.entry(source.clone()).or_default().get_mut();
            known.used_at = Some(Instant::now());
            changed.extend((known.version != Some(*version)).then_some((*version, source)));
        }
        in_parallel(&changed, |(version, source)| {
            self.0[source].lock().read(archive, source, *version)
        });
        sources.extend(stamped.into_iter().map(|(_, source)| source));
    }

    /// Returns whether any source is left.
    pub fn forget_unused(&mut self) -> bool {
        self.0.retain(|_, known| {
            known.get_mut().used_at.is_some_and(|at| at.elapsed() < KEEP_UNUSED)
        });
        !self.0.is_empty()
    }

    /// The source must have been passed to `update`.
    pub fn get(&self, source: &Source) -> parking_lot::MutexGuard<'_, SourceRequests> {
        self.0[source].lock()
    }

    /// Calls `each` once for every request in `sources`, however many records the request has.
    pub fn count(&self, sources: &[Source], config: &Config, mut each: impl FnMut(Counted)) {
        let read: Vec<_> = sources.iter().map(|source| self.get(source)).collect();
        let is_original = originals(&read);
        let mut known_prices: HashMap<&str, Option<ModelPrices>> = HashMap::new();
        let mut prices_of =
            |model| *known_prices.entry(model).or_insert_with(|| config.prices_of(model));
        // Each agent's own totals by conversation, with the tokens that no request explains so far.
        let mut extras: HashMap<&str, Vec<_>> = HashMap::new();
        for (index, source) in sources.iter().enumerate().filter(|(_, source)| !source.is_subagent)
        {
            let totals =
                read[index].reading.totals.iter().map(|total| (index, total, total.tokens));
            extras.entry(&source.conversation).or_default().extend(totals);
        }
        for (source, known) in read.iter().enumerate() {
            let prices: Vec<_> = known.models.iter().map(|model| prices_of(model)).collect();
            let mut extras = extras.get_mut(&*sources[source].conversation);
            for (request, _) in
                known.requests.iter().zip(&is_original[source]).filter(|(_, is)| **is)
            {
                let (at, tokens) = (request.at(), request.tokens());
                let model = &known.models[request.model as usize];
                let cost = request.cost(prices[request.model as usize]);
                each(Counted { source, at, model, tokens, cost, is_extra: false });
                let totals = extras.iter_mut().flat_map(|extras| extras.iter_mut());
                let mut unmatched = tokens;
                for (_, _, left) in totals.filter(|(_, total, _)| total.includes(model, at)) {
                    let matched = left.zip_with(unmatched, u64::min);
                    *left = left.zip_with(matched, u64::saturating_sub);
                    unmatched = unmatched.zip_with(matched, u64::saturating_sub);
                }
            }
        }
        for (source, total, tokens) in
            extras.into_values().flatten().filter(|(.., left)| left.total() > 0)
        {
            let cost = prices_of(&total.model)
                .map_or(Cost::UnpricedModel, |prices| Cost::Dollars(prices.cost_of_sum(tokens)));
            each(Counted {
                source,
                at: total.at,
                model: &total.model,
                tokens,
                cost,
                is_extra: true,
            });
        }
    }
}

/// For each record of each source, says whether it is the record of its request that counts.
fn originals(read: &[parking_lot::MutexGuard<SourceRequests>]) -> Vec<Vec<bool>> {
    let mut records: Vec<(u64, u32, u32)> =
        Vec::with_capacity(read.iter().map(|known| known.requests.len()).sum());
    for (known, source) in read.iter().zip(0..) {
        records
            .extend(known.requests.iter().zip(0..).map(|(request, at)| (request.key, source, at)));
    }
    records.sort_unstable();
    let request = |&(_, source, at): &(u64, u32, u32)| &read[source as usize].requests[at as usize];
    let mut is_original: Vec<_> =
        read.iter().map(|known| vec![false; known.requests.len()]).collect();
    for same in records.chunk_by(|a, b| a.0 == b.0) {
        let better = |best, next| if request(next).replaces(request(best)) { next } else { best };
        let &(_, source, at) = same.iter().fold(&same[0], better);
        is_original[source as usize][at as usize] = true;
    }
    is_original
}
