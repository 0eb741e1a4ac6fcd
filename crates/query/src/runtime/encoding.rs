//! Batches as bytes, for a spill file or a worker. They are never stored for another release to read.

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Column, DataType, Values};

/// The width that marks keys of 128 bits.
const WIDE: u8 = 16;

#[derive(Default)]
pub(crate) struct Encoder {
    pub bytes: Vec<u8>,
    /// While a column is written, the new id of each text that has been met, plus one.
    new_ids: Vec<u32>,
}

impl Encoder {
    pub fn write_number(&mut self, number: u64) {
        self.bytes.extend(number.to_ne_bytes());
    }

    /// Writes each key as its distance from the least, in as few bytes as hold that.
    fn write_keys(&mut self, keys: &[i64]) {
        let (least, greatest) = kernel::bounds(keys).unwrap_or_default();
        let width = match greatest.abs_diff(least) {
            0 => 0,
            range => (range.ilog2() as u8 / 8 + 1).next_power_of_two(),
        };
        self.bytes.push(width);
        self.write_number(least as u64);
        let above = move |key: i64| key.wrapping_sub(least);
        match width {
            0 => {}
            1 => self.write_all(&kernel::map(keys, move |key| above(key) as u8)),
            2 => self.write_all(&kernel::map(keys, move |key| above(key) as u16)),
            4 => self.write_all(&kernel::map(keys, move |key| above(key) as u32)),
            _ => self.write_all(keys),
        }
    }

    fn write_all<T: bytemuck::NoUninit>(&mut self, list: &[T]) {
        self.bytes.extend_from_slice(bytemuck::cast_slice(list));
    }

    pub fn write_batch(&mut self, batch: &Batch) {
        self.write_number(batch.rows as u64);
        for column in &batch.columns {
            self.write_number(column.nulls().len() as u64);
            self.write_all(column.nulls());
            match &column.values {
                Values::Narrow(keys) => self.write_keys(keys),
                Values::Wide(keys) => {
                    self.bytes.push(WIDE);
                    self.write_all(keys);
                }
                Values::Text { strings, ids } => {
                    self.new_ids.resize(self.new_ids.len().max(strings.len()), 0);
                    let mut met = Vec::new();
                    let renumber = |(row, &id): (usize, &u32)| {
                        if column.is_null(row) {
                            return 0;
                        } else if self.new_ids[id as usize] == 0 {
                            met.push(id);
                            self.new_ids[id as usize] = met.len() as u32;
                        }
                        i64::from(self.new_ids[id as usize] - 1)
                    };
                    let ids: Vec<i64> = ids.iter().enumerate().map(renumber).collect();
                    self.write_number(met.len() as u64);
                    self.write_keys(&Vec::from_iter(
                        met.iter().map(|&id| strings.get(id).len() as i64),
                    ));
                    for &id in &met {
                        self.write_all(strings.get(id));
                        self.new_ids[id as usize] = 0;
                    }
                    self.write_keys(&ids);
                }
            }
        }
    }
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    bytes.split_off(..length).expect("a spill file has what was written to it")
}

pub(crate) fn read_number(bytes: &mut &[u8]) -> u64 {
    bytemuck::pod_read_unaligned(take(bytes, size_of::<u64>()))
}

/// Appends so many to `keys`.
fn read_keys(bytes: &mut &[u8], count: usize, keys: &mut Vec<i64>) {
    let (width, least) = (take(bytes, 1)[0], read_number(bytes) as i64);
    let list = take(bytes, count * usize::from(width));
    match width {
        0 => keys.resize(keys.len() + count, least),
        1 => keys.extend(list.iter().map(|&it| least + i64::from(it))),
        2 => keys
            .extend(list.as_chunks().0.iter().map(|&it| least + i64::from(u16::from_ne_bytes(it)))),
        4 => keys
            .extend(list.as_chunks().0.iter().map(|&it| least + i64::from(u32::from_ne_bytes(it)))),
        _ => keys.extend(list.as_chunks().0.iter().map(|&it| i64::from_ne_bytes(it))),
    }
}

/// Makes one batch of all that it reads.
pub(crate) struct Decoder {
    /// Each with its NULLs.
    columns: Vec<(Column, Vec<bool>)>,
    rows: usize,
}

impl Decoder {
    /// For about so many `rows`.
    pub fn new(types: &[DataType], rows: usize) -> Decoder {
        let columns = types.iter().map(|&it| (Column::new(it, rows), Vec::new()));
        Decoder { columns: columns.collect(), rows: 0 }
    }

    pub fn read_batch(&mut self, bytes: &mut &[u8]) {
        let (rows, mut numbers) = (read_number(bytes) as usize, Vec::new());
        for (column, nulls) in &mut self.columns {
            if let length @ 1.. = read_number(bytes) as usize {
                nulls.resize(self.rows, false);
                nulls.extend(take(bytes, length).iter().map(|&it| it != 0));
            }
            numbers.clear();
            match &mut column.values {
                Values::Text { strings, ids } => {
                    let strings = std::sync::Arc::make_mut(strings);
                    let (first, count) = (strings.len(), read_number(bytes) as usize);
                    read_keys(bytes, count, &mut numbers);
                    numbers.drain(..).for_each(|it| _ = strings.push(take(bytes, it as usize)));
                    read_keys(bytes, rows, &mut numbers);
                    // Where all rows are NULL there is no text of their own to stand for them.
                    let first = if count == 0 { 0 } else { first as u32 };
                    ids.extend(numbers.iter().map(|&id| first + id as u32));
                }
                _ if bytes[0] == WIDE => {
                    let keys = take(bytes, 1 + rows * size_of::<i128>())[1..].as_chunks().0;
                    keys.iter().for_each(|&it| column.push_key(i128::from_ne_bytes(it)));
                }
                Values::Narrow(keys) => read_keys(bytes, rows, keys),
                Values::Wide(keys) => {
                    read_keys(bytes, rows, &mut numbers);
                    keys.extend(numbers.iter().map(|&it| i128::from(it)));
                }
            }
        }
        self.rows += rows;
    }

    pub fn finish(self) -> Batch {
        let columns = self.columns.into_iter().map(|(column, nulls)| column.with_nulls(nulls));
        Batch { columns: columns.collect(), rows: self.rows }
    }
}
