//! The portable formats a piece at a time, for bitmaps that are larger than memory.

use std::io::{self, ErrorKind, Read, Write};

use crate::roaring::header::{Layout, key_of};
use crate::{ContainerKind, ContainerView, Error, Roaring, Store};

/// Reads a portable bitmap a container at a time, and takes no byte past its end.
///
/// Each container gets the checks of [`RoaringView::open`](crate::RoaringView::open). Damage is an
/// [`io::Error`] that holds an [`Error`].
///
/// ```
/// use bitsift_bitmap::{ContainerReader, Roaring64};
///
/// let bytes = Roaring64::from([1, 2, 1 << 40]).to_bytes();
/// let (mut reader, mut batches) = (ContainerReader::wide(&bytes[..])?, Vec::new());
/// while reader.advance()? {
///     batches.push(reader.members().to_vec());
/// }
/// assert_eq!(batches, [vec![1, 2], vec![1 << 40]]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct ContainerReader<R> {
    input: R,
    is_wide: bool,
    buckets_left: u64,
    /// The upper half of the bucket that is being read.
    high: Option<u32>,
    layout: Layout,
    tables: Vec<u8>,
    /// The bucket's next container, and where that starts.
    next: usize,
    offset: usize,
    /// The container that was read last, and what its members start from.
    kind: ContainerKind,
    container: Vec<u8>,
    base: u64,
    members: Vec<u64>,
}

impl<R: Read> ContainerReader<R> {
    /// Starts on the 32-bit format. It reads many small pieces: buffer a file.
    pub fn narrow(input: R) -> Self {
        ContainerReader {
            input,
            is_wide: false,
            buckets_left: 1,
            high: None,
            layout: Layout::default(),
            tables: Vec::new(),
            next: 0,
            offset: 0,
            kind: ContainerKind::Array,
            container: Vec::new(),
            base: 0,
            members: Vec::new(),
        }
    }

    /// The same for the 64-bit format.
    pub fn wide(mut input: R) -> io::Result<Self> {
        let buckets_left = u64::from_le_bytes(field(&mut input)?);
        Ok(ContainerReader { is_wide: true, buckets_left, ..Self::narrow(input) })
    }

    /// Reads and checks the next container, and says whether there was one.
    pub fn advance(&mut self) -> io::Result<bool> {
        while self.next == self.layout.count {
            if self.buckets_left == 0 {
                return Ok(false);
            }
            self.start_bucket()?;
        }
        let (tables, at) = (self.layout.tables(&self.tables), self.next);
        if tables.offset(at).is_some_and(|stored| stored as usize != self.offset) {
            return Err(Error::Count.into());
        }
        let length;
        (self.kind, length) = tables.extent(at, || {
            self.offset += 2;
            field(&mut self.input)
        })?;
        self.container.resize(length, 0);
        fill(&mut self.input, &mut self.container)?;
        if !self.view().is_ordered() {
            return Err(Error::Order.into());
        } else if self.view().count() != tables.count(at) {
            return Err(Error::Count.into());
        }
        self.base =
            u64::from(self.high.unwrap_or(0)) << 32 | u64::from(key_of(tables.heads[at])) << 16;
        (self.next, self.offset) = (at + 1, self.offset + length);
        Ok(true)
    }

    /// The members of the container that was read last, in ascending order.
    pub fn members(&mut self) -> &[u64] {
        let mut members = std::mem::take(&mut self.members);
        members.resize(self.view().count() as usize, 0);
        self.view().write_ascending(0, self.base, &mut members);
        self.members = members;
        &self.members
    }

    /// The input, for what follows the bitmap.
    pub fn input(&mut self) -> &mut R {
        &mut self.input
    }

    fn view(&self) -> ContainerView<'_> {
        ContainerView::new(self.kind, &self.container).unwrap_or(ContainerView::EMPTY)
    }

    fn start_bucket(&mut self) -> io::Result<()> {
        self.buckets_left -= 1;
        if self.is_wide {
            ascend(&mut self.high, u32::from_le_bytes(field(&mut self.input)?))?;
        }
        let layout = Layout::read(|| field(&mut self.input).map(u32::from_le_bytes))?;
        (self.layout, self.next, self.offset) = (layout, 0, layout.size());
        self.tables.resize(layout.table_bytes(), 0);
        fill(&mut self.input, &mut self.tables)?;
        let heads = layout.tables(&self.tables).heads;
        Ok(heads.is_sorted_by(|&a, &b| key_of(a) < key_of(b)).then_some(()).ok_or(Error::Order)?)
    }
}

/// Writes the 64-bit portable format a bucket at a time: the members that share an upper half.
///
/// ```
/// use bitsift_bitmap::{BucketWriter, Roaring, Roaring64};
///
/// let mut bytes = Vec::new();
/// let mut writer = BucketWriter::new(&mut bytes, 1)?;
/// writer.write(2, &Roaring::from([7]))?;
/// writer.finish()?;
/// assert_eq!(Roaring64::from_bytes(&bytes)?.to_vec(), [2 << 32 | 7]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct BucketWriter<W> {
    output: W,
    buckets_left: u64,
    high: Option<u32>,
}

impl<W: Write> BucketWriter<W> {
    /// Starts a bitmap of so many `buckets`.
    pub fn new(mut output: W, buckets: u64) -> io::Result<Self> {
        output.write_all(&buckets.to_le_bytes())?;
        Ok(BucketWriter { output, buckets_left: buckets, high: None })
    }

    /// Writes the members whose upper half is `high`, which must be above those before.
    pub fn write(&mut self, high: u32, lows: &Roaring<impl Store>) -> io::Result<()> {
        self.buckets_left = self.buckets_left.checked_sub(1).ok_or(Error::Count)?;
        ascend(&mut self.high, high)?;
        self.output.write_all(&high.to_le_bytes())?;
        lows.write_to(&mut self.output)
    }

    /// Fails unless every bucket has been written.
    pub fn finish(self) -> io::Result<()> {
        if self.buckets_left == 0 { Ok(()) } else { Err(Error::Count.into()) }
    }
}

fn ascend(last: &mut Option<u32>, high: u32) -> Result<(), Error> {
    if last.replace(high) < Some(high) { Ok(()) } else { Err(Error::Order) }
}

fn field<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    fill(input, &mut bytes).map(|()| bytes)
}

fn fill(input: &mut impl Read, bytes: &mut [u8]) -> io::Result<()> {
    input.read_exact(bytes).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::Truncated.into(),
        _ => error,
    })
}
