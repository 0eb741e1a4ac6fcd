use crate::kernel::{self, PlainTerm};
use crate::{Block, ContainerView};

/// Up to this many rows, asking each container about them beats reading it.
const FEW_ROWS: usize = 24;

/// An AND of ORs of containers, each of which may be negated.
///
/// Its containers are read side by side, which memory serves half again as fast as one after another.
///
/// ```
/// use bitsift_bitmap::{Block, Container, Formula};
///
/// let set = |members: &[u16]| Container::from_sorted(members, Container::SMALLEST);
/// let (red, blue, sold) = (set(&[1, 2]), set(&[3]), set(&[2, 4]));
/// let mut wanted = Formula::default();
/// wanted.and(red.view(), false);
/// wanted.or(blue.view(), false);
/// wanted.and(sold.view(), true);
///
/// let mut rows = Box::new(*Block::FULL);
/// wanted.apply(&mut rows, &mut Formula::spare_blocks());
/// assert!(rows.count() == 2 && rows.contains(1) && rows.contains(3));
/// ```
pub struct Formula<'a> {
    terms: [Term<'a>; Formula::MOST_TERMS],
    length: usize,
}

#[derive(Clone, Copy)]
struct Term<'a> {
    rows: ContainerView<'a>,
    negated: bool,
    or_next: bool,
}

impl Default for Formula<'_> {
    fn default() -> Self {
        let term = Term { rows: ContainerView::EMPTY, negated: false, or_next: false };
        Formula { terms: [term; Formula::MOST_TERMS], length: 0 }
    }
}

impl<'a> Formula<'a> {
    /// The most containers that one can have.
    pub const MOST_TERMS: usize = 8;

    /// The buffers that [`apply`](Self::apply) works in.
    pub fn spare_blocks() -> Box<[Block; Formula::MOST_TERMS]> {
        bytemuck::zeroed_box()
    }

    /// How many more containers it can take.
    pub fn room(&self) -> usize {
        Self::MOST_TERMS - self.length
    }

    /// Begins a new clause with `rows`, or with all other rows if `negated`.
    ///
    /// # Panics
    /// If it has no [`room`](Self::room).
    #[inline]
    pub fn and(&mut self, rows: ContainerView<'a>, negated: bool) {
        self.terms[self.length] = Term { rows, negated, or_next: false };
        self.length += 1;
    }

    /// Adds an alternative to the last clause.
    ///
    /// # Panics
    /// If there is no clause, or no [`room`](Self::room).
    #[inline]
    pub fn or(&mut self, rows: ContainerView<'a>, negated: bool) {
        self.terms[self.length - 1].or_next = true;
        self.and(rows, negated);
    }

    fn clauses(&self) -> impl Iterator<Item = &[Term<'a>]> {
        self.terms[..self.length].split_inclusive(|term| !term.or_next)
    }

    /// Clears the rows that fail it. Returns false only if none is left.
    pub fn apply(&self, rows: &mut Block, spare: &mut [Block; Formula::MOST_TERMS]) -> bool {
        let few = self.clauses().find_map(|clause| match clause {
            [Term { rows: ContainerView::Array(members), negated: false, .. }] => {
                Some(*members).filter(|members| members.len() <= FEW_ROWS)
            }
            _ => None,
        });
        if let Some(members) = few {
            return self.keep_among(members, rows);
        }
        let unused = PlainTerm { bits: Block::EMPTY.bytes(), flip: 0, or_next: false };
        let (mut plain, mut length, mut spare) = ([unused; Self::MOST_TERMS], 0, spare.iter_mut());
        let is_dense = |term: &Term| matches!(term.rows, ContainerView::Bitset(_));
        for clause in self.clauses() {
            if let [only @ Term { negated: true, .. }] = clause
                && !is_dense(only)
            {
                only.rows.remove_from(rows);
                continue;
            }
            let is_pooled = |term: &&Term| clause.len() > 1 && !term.negated && !is_dense(term);
            let mut add = |bits, negated: bool| {
                plain[length] =
                    PlainTerm { bits, flip: u64::from(negated).wrapping_neg(), or_next: true };
                length += 1;
            };
            for (term, spare) in clause.iter().filter(|it| !is_pooled(it)).zip(&mut spare) {
                add(term.rows.expand(spare), term.negated);
            }
            if clause.iter().any(|it| is_pooled(&it))
                && let Some(union) = spare.next()
            {
                union.clear();
                clause.iter().filter(is_pooled).for_each(|term| term.rows.insert_into(union));
                add(union.bytes(), false);
            }
            plain[length - 1].or_next = false;
        }
        length == 0 || kernel::keep_satisfying(rows, &plain[..length])
    }

    /// No branch waits for an answer, so all their loads are in flight together.
    fn keep_among(&self, members: &[[u8; 2]], rows: &mut Block) -> bool {
        let (mut kept, mut count) = ([0; FEW_ROWS + 1], 0);
        for row in members.iter().map(|&member| u16::from_le_bytes(member)) {
            let holds = |clause: &[Term]| {
                clause
                    .iter()
                    .fold(false, |any, term| any | (term.rows.contains(row) != term.negated))
            };
            kept[count] = row;
            count +=
                usize::from(self.clauses().fold(rows.contains(row), |all, it| all & holds(it)));
        }
        rows.clear();
        kept[..count].iter().for_each(|&row| rows.insert(row));
        count > 0
    }
}
