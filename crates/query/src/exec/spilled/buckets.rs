//! Deals rows to buckets on disk. Within a bucket they stay in the order of their input.

use std::ops::Range;

use bitsift_value::sort_key::Direction;
use bitsift_value::{Batch, Column, DataType, Result};

use super::Spool;
use super::splitters::{Key, MOST_BUCKETS, Splitters};
use crate::exec::chunk::{Chunk, place};
use crate::exec::pipeline::{Pipeline, Source, Worker};
use crate::exec::{held, partitions};
use crate::expr::{Expr, STRIP};
use crate::runtime::encoding::Encoder;
use crate::runtime::{Runtime, parallel};

/// An input is cut into so many stretches of morsels, for threads to share.
const STRETCHES: usize = 32;
/// A sample has one row in so many, within these limits.
const SAMPLED_ONE_IN: u64 = 256;
const SAMPLED_ROWS: [u64; 2] = [2 << 10, 16 << 10];
/// Of morsels that take work to make, a sample passes over at most so many at a time.
const LONGEST_SAMPLE_STRIDE: usize = 8;
/// Buckets are meant to be so much smaller than they may be, since a sample is rough.
const SLACK: u64 = 4;
/// There are at least so many ranges, and more only while each gets a page of this size from a run.
const LEAST_RANGES: u64 = 16;
const PAGE_BYTES: u64 = 16 << 10;
/// What a row of a run takes for its bucket, its place and its cost.
const RUN_BYTES_A_ROW: usize = 14;

/// Some columns of a pipeline's rows.
#[derive(Clone)]
pub(in crate::exec) struct Rows<'a> {
    pub pipeline: &'a Pipeline,
    pub columns: Vec<Expr>,
    /// What a row must meet.
    pub filter: Option<Expr>,
    /// Whether a last column has each row's position.
    pub has_positions: bool,
}

/// What rows are dealt by, which is made of their first columns.
pub(super) struct Keying<'a> {
    pub directions: Vec<Direction>,
    pub keys: Box<KeysOf<'a>>,
}

type KeysOf<'a> = dyn Fn(&Batch) -> Vec<Column> + Sync + 'a;

impl Keying<'_> {
    /// The first columns, in these `directions`.
    pub fn in_order(directions: Vec<Direction>) -> Self {
        let count = directions.len();
        Keying { directions, keys: Box::new(move |rows| rows.columns[..count].to_vec()) }
    }

    /// The first `count` columns, in any order. Their hash goes first, as it is quicker to compare.
    pub fn by_equality(count: usize) -> Self {
        let keys = move |rows: &Batch| {
            let hashes = partitions::hashes(&rows.columns[..count], rows.rows);
            let hashes = Column::from_keys(DataType::BigInt, hashes, Vec::new());
            [hashes].into_iter().chain(rows.columns[..count].iter().cloned()).collect()
        };
        Keying { directions: vec![Direction::default(); 1 + count], keys: Box::new(keys) }
    }
}

impl<'a> Rows<'a> {
    pub fn new(pipeline: &'a Pipeline, columns: Vec<Expr>) -> Self {
        Rows { pipeline, columns, filter: None, has_positions: false }
    }

    /// All that `pipeline` has, which is the rows of `spool`.
    pub(super) fn of_spool(pipeline: &'a Pipeline, spool: &Spool) -> Self {
        let column = |(at, &data_type)| Expr::column(place(1, at), data_type);
        Rows::new(pipeline, spool.types().iter().enumerate().map(column).collect())
    }

    /// An empty spool for them. See [`Spool::new`].
    pub(super) fn spool(&self, working_bytes: u64, runtime: &Runtime) -> Result<Spool> {
        let types = self.columns.iter().map(|it| it.data_type);
        let types = types.chain(self.has_positions.then_some(DataType::BigInt));
        Spool::new(types.collect(), working_bytes, runtime)
    }

    /// Writes them all to one spool.
    pub fn write(&self, runtime: &Runtime) -> Result<Spool> {
        let (keying, empty) = (Keying::in_order(Vec::new()), self.spool(0, runtime)?);
        let splitters = Splitters::new(Vec::new(), 1, Vec::new(), &[]);
        Ok(self.deal(&keying, &splitters, &empty, runtime)?.remove(0))
    }

    /// Visits the chunks of some `morsels`, each with its rows that pass the filter.
    fn for_each(
        &self,
        morsels: impl Iterator<Item = usize>,
        runtime: &Runtime,
        mut visit: impl FnMut(&mut Chunk, Vec<u32>) -> Result<()>,
    ) -> Result<()> {
        let mut worker = Worker::default();
        for morsel in morsels {
            self.pipeline.run(morsel, &mut worker, runtime, &mut |chunk| {
                let rows = match &self.filter {
                    Some(filter) => chunk.passing(filter)?,
                    None => (0..chunk.rows as u32).collect(),
                };
                visit(chunk, rows).map(|()| true)
            })?;
        }
        Ok(())
    }

    fn stretches(&self) -> Vec<Range<usize>> {
        let morsels = self.pipeline.morsels();
        let count = morsels.min(STRETCHES);
        (0..count).map(|at| at * morsels / count..(at + 1) * morsels / count).collect()
    }

    /// A sample for each stretch. `like` tells what rows cost.
    fn sample(&self, keying: &Keying, like: &Spool, runtime: &Runtime) -> Result<Vec<Sample>> {
        let stretches = self.stretches();
        let stride = match self.pipeline.bare_source() {
            Some(Source::Table(_)) => 1,
            _ => (self.pipeline.morsels() / STRETCHES).clamp(1, LONGEST_SAMPLE_STRIDE),
        };
        let wanted =
            (self.pipeline.source_rows() / SAMPLED_ONE_IN).clamp(SAMPLED_ROWS[0], SAMPLED_ROWS[1]);
        let [most_rows, most_cost] =
            [wanted, runtime.budget.bucket_bytes()].map(|it| it / stretches.len().max(1) as u64);
        parallel::map_among(runtime.budget.workers(), stretches.len(), |at| {
            let random = fastrand::Rng::with_seed(at as u64);
            let mut sample = Sample { rows: Vec::new(), one_in: 1, stride, random };
            self.for_each(stretches[at].clone().step_by(stride), runtime, |chunk, rows| {
                while (sample.rows.len() + rows.len() / sample.one_in) as u64 > most_rows {
                    sample.halve();
                }
                // At least one row is drawn of any, so that a bucket that is dealt again gets smaller.
                let count = (rows.len() + sample.random.usize(..sample.one_in)) / sample.one_in;
                let count = count.max(usize::from(sample.rows.is_empty())).min(rows.len());
                let mut drawn =
                    Vec::from_iter((0..count).map(|_| rows[sample.random.usize(..rows.len())]));
                drawn.sort_unstable();
                drawn.dedup();
                let all = Vec::from_iter(0..drawn.len() as u32);
                if !drawn.is_empty() {
                    let columns = chunk.select(&drawn).evaluate_all(&self.columns, &all)?;
                    let batch = Batch { columns, rows: all.len() };
                    sample.add(&(keying.keys)(&batch), like.costs(&batch), most_cost);
                }
                Ok(())
            })?;
            Ok(sample)
        })
    }

    /// Returns a spool `like` the given one for each bucket.
    pub(super) fn deal(
        &self,
        keying: &Keying,
        splitters: &Splitters,
        like: &Spool,
        runtime: &Runtime,
    ) -> Result<Vec<Spool>> {
        let (stretches, run_bytes) = (self.stretches(), run_bytes(runtime) as usize);
        let empty = || vec![like.with(Vec::new()); splitters.buckets()];
        let dealt = parallel::map_among(runtime.budget.workers(), stretches.len(), |at| {
            let (mut run, mut buckets) = (Run::default(), empty());
            self.for_each(stretches[at].clone(), runtime, |chunk, rows| {
                for strip in rows.chunks(STRIP) {
                    let mut columns = chunk.evaluate_all(&self.columns, strip)?;
                    if self.has_positions {
                        let positions =
                            strip.iter().map(|&row| chunk.position as i64 + i64::from(row));
                        columns.push(Column::from_keys(
                            DataType::BigInt,
                            positions.collect(),
                            Vec::new(),
                        ));
                    }
                    let batch = Batch { columns, rows: strip.len() };
                    run.buckets.extend(splitters.classify(&(keying.keys)(&batch), batch.rows));
                    run.bytes += held::memory(&batch) + RUN_BYTES_A_ROW * batch.rows;
                    run.batches.push(batch);
                    if run.bytes > run_bytes {
                        std::mem::take(&mut run).write(&mut buckets)?;
                    }
                }
                Ok(())
            })?;
            run.write(&mut buckets).map(|()| buckets)
        })?;
        let mut all = empty();
        for buckets in dealt {
            all.iter_mut().zip(buckets).for_each(|(all, more)| all.pages.extend(more.pages));
        }
        Ok(all)
    }

    /// Deals them to buckets, in the order of their keys. A bucket that does not [fit](Spool::fits) has
    /// only one key. See [`Spool::new`] for `working_bytes`.
    pub(super) fn distribute(
        &self,
        keying: &Keying,
        working_bytes: u64,
        runtime: &Runtime,
    ) -> Result<Vec<Spool>> {
        let mut buckets = Vec::new();
        self.distribute_into(&mut buckets, keying, &self.spool(working_bytes, runtime)?, runtime)?;
        Ok(buckets)
    }

    fn distribute_into(
        &self,
        buckets: &mut Vec<Spool>,
        keying: &Keying,
        like: &Spool,
        runtime: &Runtime,
    ) -> Result<()> {
        let splitters = splitters(&[(self, like)], keying, Vec::new(), runtime)?;
        for (at, bucket) in self.deal(keying, &splitters, like, runtime)?.into_iter().enumerate() {
            if !bucket.fits() && !Splitters::is_uniform(at) {
                let pipeline = bucket.to_source().into_pipeline();
                Rows::of_spool(&pipeline, &bucket)
                    .distribute_into(buckets, keying, like, runtime)?;
            } else if let Some(last) = buckets.last_mut()
                && are_small(last.cost() + bucket.cost(), runtime)
            {
                last.pages.extend(bucket.pages);
            } else if !bucket.pages.is_empty() {
                buckets.push(bucket);
            }
        }
        Ok(())
    }
}

/// Whether neighbouring buckets of this `cost` are better taken as one.
pub(super) fn are_small(cost: u64, runtime: &Runtime) -> bool {
    cost <= runtime.budget.bucket_bytes() / SLACK
}

fn run_bytes(runtime: &Runtime) -> u64 {
    runtime.budget.bucket_bytes() / 2
}

/// Those for the rows of all `inputs` together. See [`sample`].
pub(super) fn splitters(
    inputs: &[(&Rows, &Spool)],
    keying: &Keying,
    required: Vec<Key>,
    runtime: &Runtime,
) -> Result<Splitters> {
    let (keys, cost) = match keying.directions.is_empty() {
        true => (vec![Key::new()], 0),
        false => sample(inputs, keying, runtime)?,
    };
    let most = (run_bytes(runtime) / PAGE_BYTES).max(LEAST_RANGES);
    let count = (cost * SLACK / runtime.budget.bucket_bytes()).clamp(2, most);
    Ok(Splitters::new(keys, count as usize, required, &keying.directions))
}

/// Keys from all over `inputs`, and about what all their rows cost. Each comes with a spool that tells that
/// of a row.
pub(super) fn sample(
    inputs: &[(&Rows, &Spool)],
    keying: &Keying,
    runtime: &Runtime,
) -> Result<(Vec<Key>, u64)> {
    let mut samples = Vec::new();
    for (rows, like) in inputs {
        samples.extend(runtime.stats.uncounted(|| rows.sample(keying, like, runtime))?);
    }
    let (mut keys, mut cost) = (Vec::new(), 0);
    let weight = samples.iter().map(|it| it.one_in * it.stride).max().unwrap_or(1);
    for mut sample in samples {
        cost += sample.cost() * (sample.one_in * sample.stride) as u64;
        while 2 * sample.one_in * sample.stride <= weight {
            sample.halve();
        }
        keys.extend(sample.rows.into_iter().map(|(key, _)| key));
    }
    Ok((keys, cost))
}

/// Of one row `one_in` so many, in one of every `stride` morsels: its key and its cost.
struct Sample {
    rows: Vec<(Key, u64)>,
    one_in: usize,
    stride: usize,
    random: fastrand::Rng,
}

impl Sample {
    fn cost(&self) -> u64 {
        self.rows.iter().map(|it| it.1).sum()
    }

    fn halve(&mut self) {
        self.one_in *= 2;
        self.random.shuffle(&mut self.rows);
        self.rows.truncate(self.rows.len().div_ceil(2));
    }

    fn add(&mut self, keys: &[Column], costs: Vec<u64>, most_cost: u64) {
        let key = |row| keys.iter().map(|it| it.cell(row).canonical(it.data_type).into()).collect();
        self.rows.extend(costs.into_iter().enumerate().map(|(row, cost)| (key(row), cost)));
        while self.rows.len() > 1 && self.cost() > most_cost {
            self.halve();
        }
    }
}

/// Rows that follow each other in the input, and wait to be written.
#[derive(Default)]
struct Run {
    batches: Vec<Batch>,
    /// That of each row.
    buckets: Vec<u16>,
    bytes: usize,
}

impl Run {
    fn write(self, buckets: &mut [Spool]) -> Result<()> {
        let rows = held::concatenate(self.batches, buckets[0].types().iter().copied());
        let (starts, order) = partitions::order_by::<_, MOST_BUCKETS>(&self.buckets);
        let order = order.unwrap_or_else(|| (0..rows.rows as u32).collect());
        let (costs, mut encoder) = (buckets[0].costs(&rows), Encoder::default());
        for (bucket, ends) in buckets.iter_mut().zip(starts.windows(2)) {
            bucket.push_rows(
                (&rows, &costs),
                &order[ends[0] as usize..ends[1] as usize],
                &mut encoder,
            )?;
        }
        Ok(())
    }
}
