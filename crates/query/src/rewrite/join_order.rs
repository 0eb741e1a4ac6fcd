//! Orders inner joins: again and again, joins the two parts that give the fewest rows.

use std::collections::BTreeMap;

use bitsift_value::Result;

use super::estimate::{Estimator, KeySide, UNKNOWN_SHARE, matching_share};
use crate::expr::Expr;
use crate::plan::{ColumnSet, JoinKey, JoinKind, Plan};

/// Some of the tables, joined.
struct Part {
    plan: Plan,
    rows: f64,
}

/// A condition on several tables.
struct Edge {
    condition: Expr,
    /// The parts that it reads.
    parts: Vec<usize>,
    /// If it is an equality, the parts that each side reads, and its values.
    sides: Option<[(Vec<usize>, KeySide); 2]>,
}

impl Edge {
    fn new(
        condition: Expr,
        tables: &[Plan],
        columns: &[ColumnSet],
        estimator: &Estimator,
    ) -> Result<Edge> {
        let read_by = |expr: &Expr| {
            (0..tables.len()).filter(|&at| columns[at].touches(expr)).collect::<Vec<_>>()
        };
        let side = |value: &Expr| -> Result<Option<(Vec<usize>, KeySide)>> {
            let parts = read_by(value);
            let Some(&first) = parts.first() else { return Ok(None) };
            let own = crate::plan::Needed::by([value]).within(&columns[first]).exprs();
            let value = if parts.len() == 1 { value } else { &own[0] };
            Ok(Some((parts, estimator.key_side(value, &tables[first])?)))
        };
        let sides = match JoinKey::of(&condition) {
            Some(key) => side(&key.left)?.zip(side(&key.right)?).map(<[_; 2]>::from),
            None => None,
        };
        Ok(Edge { parts: read_by(&condition), sides, condition })
    }

    /// Its sides, if it is the key of a join between two parts.
    fn key(&self) -> Option<[KeySide; 2]> {
        let [(a, left), (b, right)] = self.sides.as_ref()?;
        (a.len() == 1 && b.len() == 1 && a != b).then_some([*left, *right])
    }

    /// Notes that the part `gone` has been joined into `kept`, which then has so many `rows`.
    fn merge(&mut self, gone: usize, kept: usize, rows: f64) {
        let sides = self.sides.iter_mut().flatten().map(|side| &mut side.0);
        for parts in sides.chain([&mut self.parts]) {
            parts.iter_mut().filter(|it| **it == gone).for_each(|it| *it = kept);
            parts.sort_unstable();
            parts.dedup();
        }
        for (_, side) in self.sides.iter_mut().flatten().filter(|side| side.0 == [kept]) {
            side.left_over = side.left_over.min(rows);
        }
    }
}

/// The inner join of all `tables` under `conditions`, each of which reads several of them.
pub(super) fn join_all(
    tables: Vec<Plan>,
    conditions: Vec<Expr>,
    estimator: &Estimator,
) -> Result<Plan> {
    let columns: Vec<ColumnSet> = tables.iter().map(Plan::columns).collect();
    let edges = conditions.into_iter().map(|it| Edge::new(it, &tables, &columns, estimator));
    let mut edges = edges.collect::<Result<Vec<Edge>>>()?;
    let part = |(at, plan): (usize, Plan)| Ok((at, Part { rows: estimator.rows(&plan)?, plan }));
    let mut parts =
        tables.into_iter().enumerate().map(part).collect::<Result<BTreeMap<usize, Part>>>()?;

    while let Some(([kept, gone], rows)) = next_pair(&parts, &edges) {
        let [a, b] = [kept, gone].map(|at| parts.remove(&at).expect("a pair is of two parts"));
        edges.iter_mut().for_each(|edge| edge.merge(gone, kept, rows));
        let conditions =
            edges.extract_if(.., |edge| edge.parts.len() <= 1).map(|edge| edge.condition).collect();
        // The smaller side is held, and its keys filter the larger.
        let (streamed, held) = if a.rows < b.rows { (b, a) } else { (a, b) };
        let plan = streamed.plan.join(JoinKind::Inner, held.plan, conditions);
        if let Plan::Join(join) = &plan {
            join.rows.set(Some(rows));
        }
        parts.insert(kept, Part { plan, rows });
    }
    Ok(parts.pop_first().map(|(_, part)| part.plan).unwrap_or_default())
}

/// The parts to join next, and the rows that they will give. An equality between two goes before any
/// other condition, and that before none.
fn next_pair(parts: &BTreeMap<usize, Part>, edges: &[Edge]) -> Option<([usize; 2], f64)> {
    let mut between = BTreeMap::<[usize; 2], (Vec<[KeySide; 2]>, i32)>::new();
    for edge in edges {
        if let [a, b] = edge.parts[..] {
            let (keys, others) = between.entry([a, b]).or_default();
            match edge.key() {
                Some(key) => keys.push(key),
                None => *others += 1,
            }
        }
    }
    if between.is_empty() {
        let mut smallest: Vec<usize> = parts.keys().copied().collect();
        smallest.sort_by(|a, b| parts[a].rows.total_cmp(&parts[b].rows));
        between.insert([*smallest.first()?, *smallest.get(1)?], Default::default());
    }
    let choices = between.into_iter().map(|(pair, (keys, others))| {
        let share = matching_share(&keys) * UNKNOWN_SHARE.powi(others.min(2));
        (
            keys.is_empty(),
            pair,
            (parts[&pair[0]].rows * parts[&pair[1]].rows * share).clamp(1.0, 1e100),
        )
    });
    choices
        .min_by(|a, b| a.0.cmp(&b.0).then(a.2.total_cmp(&b.2)))
        .map(|(_, pair, rows)| (pair, rows))
}
