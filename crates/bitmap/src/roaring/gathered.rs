//! A bitmap whose containers come from several places, so that it can be written without a copy.

use super::Roaring;
use super::store::sealed::Containers;
use crate::{Container, ContainerView};

pub enum Part<'a> {
    Made(Container),
    /// With its count.
    Borrowed(ContainerView<'a>, u32),
}

impl Part<'_> {
    pub fn view(&self) -> ContainerView<'_> {
        match self {
            Part::Made(container) => container.view(),
            Part::Borrowed(view, _) => *view,
        }
    }
}

pub struct Gathered<'a> {
    keys: Vec<u16>,
    parts: Vec<Part<'a>>,
}

impl<'a> Roaring<Gathered<'a>> {
    pub(crate) fn gathered() -> Self {
        Roaring(Gathered { keys: Vec::new(), parts: Vec::new() })
    }

    /// Replaces its containers with `parts`, which are in the order of their keys.
    pub(crate) fn regather(&mut self, parts: impl Iterator<Item = (u16, Part<'a>)>) {
        self.0.keys.clear();
        self.0.parts.clear();
        for (key, part) in parts {
            self.0.keys.push(key);
            self.0.parts.push(part);
        }
    }
}

impl Containers for Gathered<'_> {
    type Head = u16;

    fn heads(&self) -> &[u16] {
        &self.keys
    }

    fn key_of(head: u16) -> u16 {
        head
    }

    fn count(&self, at: usize) -> u32 {
        match &self.parts[at] {
            Part::Made(container) => container.count(),
            Part::Borrowed(_, count) => *count,
        }
    }

    fn view(&self, at: usize) -> ContainerView<'_> {
        self.parts[at].view()
    }
}
