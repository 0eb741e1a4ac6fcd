//! Hands out surveys until every guess has been checked.

use std::ops::Range;
use std::path::Path;

use bitsift_value::Result;

use super::cuts;
use super::files::PlannedFile;
use super::findings::SurveyedFile;
use super::packing::{Sharing, Unit};
use super::task::{Outcome, Work};
use crate::csv::{self, Heading};
use crate::share::Stretch;
use crate::{Context, ReadOptions};

pub(super) struct Surveys {
    groups: Vec<Group>,
    /// The group and the piece of each task that is out.
    awaited: Vec<(usize, usize)>,
    step: u64,
}

/// Some files that one task surveys, or one file that several do.
struct Group {
    files: Range<usize>,
    pieces: Vec<Piece>,
    /// Whether a failure may be due to where it was cut.
    is_guessed: bool,
}

struct Piece {
    stretch: Option<Stretch>,
    state: State,
}

enum State {
    New,
    Failed,
    Surveyed(Vec<SurveyedFile>),
}

impl Group {
    fn whole(files: Range<usize>) -> Group {
        Group { files, pieces: vec![Piece { stretch: None, state: State::New }], is_guessed: false }
    }

    fn cut(file: usize, stretches: Vec<Stretch>, is_guessed: bool) -> Group {
        if stretches.len() == 1 {
            return Group::whole(file..file + 1);
        }
        let piece = |stretch| Piece { stretch: Some(stretch), state: State::New };
        Group {
            files: file..file + 1,
            pieces: stretches.into_iter().map(piece).collect(),
            is_guessed,
        }
    }

    fn needs_scan(&self) -> bool {
        let has_failed = |it: &Piece| matches!(it.state, State::Failed);
        self.is_guessed && (self.pieces.is_empty() || self.pieces.iter().any(has_failed))
    }

    /// The heading after its files, given the one before. It is exact once their surveys are.
    fn heading_after(&self, before: Option<Option<Heading>>) -> Option<Option<Heading>> {
        let files = self.pieces.iter().find_map(|it| match &it.state {
            State::Surveyed(files) => Some(files),
            _ => None,
        })?;
        let Some((first, last)) = delimited(files).next().zip(delimited(files).last()) else {
            return before;
        };
        Some(Some(match before.flatten() {
            Some(before) if first.previous.as_ref() != Some(&before) => last.heading.after(&before),
            _ => last.heading.clone(),
        }))
    }
}

fn delimited(files: &[SurveyedFile]) -> impl Iterator<Item = &csv::Findings> {
    files.iter().flat_map(|it| &it.tables).filter_map(|it| it.delimited())
}

impl Surveys {
    pub fn new(
        files: &[PlannedFile],
        options: &ReadOptions,
        sharing: &Sharing,
        temporary: &Path,
        context: &Context,
    ) -> Result<Surveys> {
        let step = sharing.step(files.iter().filter_map(PlannedFile::local_size).sum());
        let (mut groups, mut room) = (Vec::<Group>::new(), 0);
        for (at, file) in files.iter().enumerate() {
            context.check()?;
            let size = file.local_size().unwrap_or(step);
            if size > step
                && let [source] = &file.open(temporary, context)?[..]
                && cuts::is_plain_text(source, options)?
            {
                groups.push(Group::cut(at, cuts::guess(source, step)?, true));
                room = 0;
                continue;
            }
            let has_room = |it: &&mut Group| {
                size < room && it.files.len() < sharing.files_at_once(files.len())
            };
            match groups.last_mut().filter(has_room) {
                Some(group) => group.files.end += 1,
                None => {
                    groups.push(Group::whole(at..at + 1));
                    room = step;
                }
            }
            room = room.saturating_sub(size);
        }
        Ok(Surveys { groups, awaited: Vec::new(), step })
    }

    /// What is still to be done; nothing once all findings hold.
    pub fn next(&mut self, files: &[PlannedFile]) -> Vec<Work> {
        // The heading before the current group, as far as it is known.
        let (mut works, mut previous) = (Vec::new(), Some(None));
        self.awaited.clear();
        for (number, group) in self.groups.iter().enumerate() {
            let files = &files[group.files.clone()];
            let pieces = if group.needs_scan() {
                let previous = previous.clone().flatten();
                works.push(Work::Scan { file: files[0].clone(), previous, step: self.step });
                self.awaited.push((number, 0));
                &[]
            } else {
                &group.pieces[..]
            };
            for (at, Piece { stretch, state }) in pieces.iter().enumerate() {
                let is_due = match (state, &previous) {
                    (State::New, _) => true,
                    // The first fault is the one to tell of.
                    (State::Failed, _) => works.is_empty(),
                    (State::Surveyed(_), None) => false,
                    (State::Surveyed(files), Some(previous)) => {
                        delimited(files).next().is_some_and(|it| it.previous != *previous)
                    }
                };
                if is_due {
                    works.push(Work::Survey {
                        files: files.to_vec(),
                        stretch: stretch.clone(),
                        previous: previous.clone(),
                        is_sure: works.is_empty() && !group.is_guessed,
                    });
                    self.awaited.push((number, at));
                }
            }
            previous = group.heading_after(previous);
        }
        works
    }

    /// Takes the outcomes of the last works, in their order.
    pub fn take(&mut self, outcomes: impl Iterator<Item = Outcome>) {
        for (&(number, at), outcome) in self.awaited.iter().zip(outcomes) {
            let group = &mut self.groups[number];
            match outcome {
                Outcome::Cut(stretches) => *group = Group::cut(group.files.start, stretches, false),
                Outcome::Surveyed(files) => group.pieces[at].state = State::Surveyed(files),
                Outcome::Failed | Outcome::Written(_) => group.pieces[at].state = State::Failed,
            }
        }
    }

    /// The findings of each whole file, and the units that they can be written in.
    pub fn finish(self, sharing: &Sharing) -> (Vec<SurveyedFile>, Vec<Unit>) {
        let (mut all, mut units) = (Vec::<SurveyedFile>::new(), Vec::new());
        for Group { files, pieces, .. } in self.groups {
            for Piece { stretch, state } in pieces {
                let State::Surveyed(found) = state else { unreachable!("no survey is due") };
                for (file, mut found) in files.clone().zip(found) {
                    let rows = found.tables.iter().map(|it| it.rows).fold(0, u64::saturating_add);
                    let bytes = found.tables.iter().map(|it| it.bytes).sum();
                    let mut unit = Unit { file, stretch: stretch.clone(), rows, bytes };
                    if let Some((whole, stretch)) = all.get_mut(file).zip(unit.stretch.as_mut()) {
                        let findings = &mut whole.tables[0].findings;
                        let before = findings.end_line() - 1;
                        findings.absorb(found.tables.remove(0).findings, before - stretch.before);
                        stretch.before = before;
                        units.push(unit);
                        continue;
                    }
                    match &found.row_groups[..] {
                        [] => units.push(unit),
                        groups => units.extend(sharing.row_group_units(file, groups, self.step)),
                    }
                    all.push(found);
                }
            }
        }
        (all, units)
    }
}
