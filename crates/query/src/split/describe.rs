//! The steps in words, for `EXPLAIN` and to tell that two processes have the same.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::mem::discriminant;

use bitsift_value::{Result, excerpt};

use super::run::shared_scan;
use super::{Place, Split, is_given, reached};
use crate::expr::Subquery;
use crate::plan::Plan;
use crate::runtime::Runtime;
use crate::{Answer, Settings, explain};

impl Split {
    /// A hash of its steps.
    pub fn fingerprint(&self) -> u64 {
        let (steps, mut words) = (self.query.arena.subplans.borrow(), String::new());
        for step in steps.iter() {
            step.plan.for_each(&mut |plan| {
                _ = write!(words, "{:?}", discriminant(plan));
                if let Plan::Join(join) = plan {
                    _ = write!(words, "{:?}{}", discriminant(&join.kind), join.builds_left);
                }
            });
            step.for_each_expr(&mut |it| words += &it.describe(&|id| format!("#{id}")));
        }
        self.places.iter().for_each(|it| _ = write!(words, "{:?}", discriminant(it)));
        bitsift_sketch::hash(words.as_bytes())
    }

    /// Where each step runs, and why. `sent` names what the workers get beside the rows of steps.
    pub fn explain(&self, sent: &[String], settings: &Settings) -> Result<Answer> {
        let steps = self.query.arena.subplans.borrow();
        let is_shared = |at: &usize| matches!(self.places[*at], Place::Workers { .. });
        let inputs = (0..steps.len()).filter(is_shared).flat_map(|at| self.inputs_of(at));
        let inputs = BTreeSet::from_iter(inputs);
        // A step reads fewer than any of its readers, so this is an order in which they can run.
        let mut order = Vec::from_iter(reached(&self.query.root, &steps, &|_| true));
        order.sort_by_cached_key(|&at| reached(&steps[at], &steps, &|_| true).len());
        let (mut sections, mut lines) = (Vec::new(), Vec::new());
        for at in order {
            let place = match &self.places[at] {
                Place::File(Subquery::InFile { path, .. }, _) if inputs.contains(&at) => {
                    let name = excerpt(&path.file_name().unwrap_or_default().to_string_lossy());
                    let name = name.split('?').next().unwrap_or_default();
                    lines.push(format!(
                        "sent to each worker: the keys that the caller reads from {name}"
                    ));
                    continue;
                }
                _ if is_given(&steps[at]) && steps[at].outputs.is_empty() => continue,
                Place::Reader if is_given(&steps[at]) => "given with the statement".into(),
                Place::Workers { .. } => {
                    let scan = shared_scan(&steps[at].plan);
                    let (name, segments) = (excerpt(&scan.name), scan.table.segments.len());
                    format!("on the workers, which share the segments of {name} ({segments})")
                }
                _ => "in the caller".into(),
            };
            let then = if inputs.contains(&at) { ", and then sent to each worker" } else { "" };
            sections.push((format!("subquery {}, {place}{then}:", at + 1), &steps[at]));
        }
        let last =
            if self.is_shared() { "the result, in the caller:" } else { "all in the caller:" };
        sections.push((last.into(), &self.query.root));
        lines.extend(sent.iter().map(|it| format!("sent to each worker: {it}")));
        let runtime = Runtime::new(settings, false);
        lines.extend(settings.clock.apply(|| explain::sections(&self.query, &sections, &runtime))?);
        lines.extend(self.reasons.iter().map(|it| format!("not shared: {it}")));
        Ok(Answer::of_plan(lines))
    }
}
