//! The lines below a table's last row.

use super::fields::Syntax;
use super::sample::Sample;
use super::shape::Shape;
use crate::text::Ending;

/// A footer that is found by its shape is no longer than this.
const TAIL_BYTES: usize = 8 << 10;

#[derive(Clone)]
pub(super) enum Footer {
    /// So many that are not blank, and what ends a line.
    Lines(usize, u8),
    /// Those that are unlike the table's rows.
    Unlike(Shape, Syntax),
}

impl Ending for Footer {
    fn earliest_start(&self, text: &[u8]) -> usize {
        match *self {
            Footer::Lines(count, line_end) => {
                let (mut start, mut left) = (text.len(), count);
                for line in text.split_inclusive(|&byte| byte == line_end).rev() {
                    if left == 0 {
                        break;
                    }
                    start -= line.len();
                    left -= usize::from(!line.trim_ascii().is_empty());
                }
                start
            }
            Footer::Unlike(..) => text.len().saturating_sub(TAIL_BYTES),
        }
    }

    fn start(&self, text: &[u8]) -> usize {
        let earliest = self.earliest_start(text);
        let Footer::Unlike(shape, syntax) = self else { return earliest };
        let tail = Sample::last(text, syntax.last_row_end(&text[..earliest]).unwrap_or(0), *syntax);
        let start = shape.footer_start(&tail.rows).filter(|_| tail.broken.is_none());
        start.map_or(text.len(), |at| tail.rows[at].start)
    }
}
