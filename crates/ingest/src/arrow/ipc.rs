//! Arrow's file and stream formats. The library decodes each message, once its sizes are known to
//! be within the file and the budget; its own readers would believe any.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_ipc::reader::{read_dictionary, read_footer_length, read_record_batch};
use arrow_ipc::{convert, root_as_footer, root_as_message};
use arrow_schema::{DataType, FieldRef, Fields, Schema, SchemaRef};
use bitsift_io::{Expansion, Input, PathContext, Term};
use bitsift_value::{Error, Result, excerpt};

const MAGIC: &[u8] = b"ARROW1";
/// The length of a file's footer, and the magic again.
const TRAILER_BYTES: u64 = 10;
/// It stands before the length of each message, except in the oldest files.
const CONTINUATION: i32 = -1;

pub(super) struct IpcReader<'a> {
    input: &'a Input,
    memory: u64,
    schema: SchemaRef,
    places: Places,
    dictionaries: HashMap<i64, ArrayRef>,
    /// The bytes of each of those, and of all messages so far.
    held: HashMap<i64, u64>,
    decoded: u64,
    /// Where the last message ends.
    end: u64,
}

/// A message with rows or a dictionary, whose sizes have been checked.
struct Message {
    header: Buffer,
    body: Range<u64>,
    /// What it takes once it is decoded, together with the dictionaries.
    bytes: u64,
}

/// Where the messages are.
enum Places {
    /// A file's footer lists them.
    Listed(std::vec::IntoIter<u64>),
    /// In a stream, each follows the last.
    From(u64),
}

fn unsound(input: &Input, cause: impl Display) -> Error {
    let cause = excerpt(&cause.to_string());
    Error::input(input.name(), format!("this is not a sound Arrow file ({cause})"))
}

/// The library takes these rules for granted, and panics where one is broken.
fn is_well_formed(data_type: &DataType) -> bool {
    use DataType::*;
    let is_sound = |field: &FieldRef| is_well_formed(field.data_type());
    match data_type {
        List(it) | LargeList(it) | ListView(it) | LargeListView(it) => is_sound(it),
        FixedSizeList(it, size) => *size >= 0 && is_sound(it),
        FixedSizeBinary(size) => *size >= 0,
        Struct(fields) => fields.iter().all(is_sound),
        Union(fields, _) => !fields.is_empty() && fields.iter().all(|(_, it)| is_sound(it)),
        Dictionary(keys, values) => keys.is_dictionary_key_type() && is_well_formed(values),
        RunEndEncoded(ends, it) => ends.data_type().is_run_ends_type() && is_sound(it),
        Map(entry, _) => {
            let is_pair = |it: &Fields| it.len() == 2 && !it[0].is_nullable();
            matches!(entry.data_type(), Struct(it) if is_pair(it)) && is_sound(entry)
        }
        _ => true,
    }
}

impl<'a> IpcReader<'a> {
    pub fn open(input: &'a Input, memory: u64) -> Result<Self> {
        let (schema, places) = (Arc::new(Schema::empty()), Places::From(0));
        let (dictionaries, held) = Default::default();
        let mut reader =
            IpcReader { input, memory, schema, places, dictionaries, held, decoded: 0, end: 0 };
        (reader.schema, reader.places) = match *reader.bytes(0, MAGIC.len() as u64)? == *MAGIC {
            true => reader.read_footer()?,
            false => reader.read_first_message()?,
        };
        if reader.schema.fields().is_empty() {
            return Err(Error::input(input.name(), "the file has no columns"));
        }
        Ok(reader)
    }

    pub fn fields(&self) -> Fields {
        self.schema.fields().clone()
    }

    fn read_footer(&self) -> Result<(SchemaRef, Places)> {
        let (end, mut trailer) = (self.input.size().saturating_sub(TRAILER_BYTES), [0; _]);
        trailer.copy_from_slice(&self.bytes(end, TRAILER_BYTES)?);
        let length = self.sound(read_footer_length(trailer))? as u64;
        let bytes = self.bytes(end.wrapping_sub(length), length)?;
        let footer = self.sound(root_as_footer(&bytes))?;
        let blocks =
            [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
        let places: Vec<u64> = blocks.map(|block| block.offset() as u64).collect();
        Ok((self.schema_of(footer.schema())?, Places::Listed(places.into_iter())))
    }

    fn read_first_message(&self) -> Result<(SchemaRef, Places)> {
        let (header, end) = self.header(0)?;
        let schema = self.sound(root_as_message(&header))?.header_as_schema();
        Ok((self.schema_of(schema)?, Places::From(end)))
    }

    fn schema_of(&self, schema: Option<arrow_ipc::Schema>) -> Result<SchemaRef> {
        let schema = self.sound(schema.ok_or("it has no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(unsound(self.input, "its byte order is not this machine's"));
        }
        let schema = self.sound(convert::try_fb_to_schema(schema))?;
        match schema.fields().iter().find(|field| !is_well_formed(field.data_type())) {
            None => Ok(schema.into()),
            Some(field) => Err(unsound(self.input, format!("{} has no valid type", field.name()))),
        }
    }

    pub fn bytes_read(&self) -> u64 {
        self.end
    }

    /// Checks the sizes of all messages without decoding any, and returns what the largest takes.
    pub fn most_bytes_held(mut self) -> Result<u64> {
        let mut most = 0;
        while let Some(message) = self.next_message()? {
            most = most.max(message.bytes);
            bitsift_io::check_interrupt()?;
        }
        Ok(most)
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(Message { header, body, .. }) = self.next_message()? {
            let message = self.sound(root_as_message(&header))?;
            let (body, version) =
                (self.bytes(body.start, body.end - body.start)?, message.version());
            if let Some(batch) = message.header_as_record_batch() {
                let (schema, known) = (self.schema.clone(), &self.dictionaries);
                return self
                    .sound(read_record_batch(&body, batch, schema, known, None, &version))
                    .map(Some);
            } else if let Some(dictionary) = message.header_as_dictionary_batch() {
                let known = &mut self.dictionaries;
                let read = read_dictionary(&body, dictionary, &self.schema, known, &version);
                self.sound(read)?;
            }
        }
        Ok(None)
    }

    fn next_message(&mut self) -> Result<Option<Message>> {
        let place = match &mut self.places {
            Places::Listed(places) => places.next(),
            Places::From(place) => Some(*place).filter(|&it| it < self.input.size()),
        };
        let Some(place) = place else { return Ok(None) };
        let (header, start) = self.header(place)?;
        if header.is_empty() {
            let is_last = start == self.input.size();
            return self.sound(is_last.then_some(None).ok_or("more follows its end"));
        }
        let message = self.sound(root_as_message(&header))?;
        let body = self.within(start, message.bodyLength() as u64)?;
        self.end = body.end;
        if let Places::From(place) = &mut self.places {
            *place = body.end;
        }
        let rows = match message.header_as_record_batch() {
            Some(batch) => self.admit(batch, &body)?,
            None => {
                let dictionary = message.header_as_dictionary_batch();
                let found = dictionary.and_then(|it| Some((it, it.data()?)));
                let (dictionary, values) = self.sound(found.ok_or("a message has no rows"))?;
                if !dictionary.isDelta() {
                    self.held.remove(&dictionary.id());
                }
                let bytes = self.admit(values, &body)?;
                *self.held.entry(dictionary.id()).or_default() += bytes;
                0
            }
        };
        Ok(Some(Message { header, body, bytes: rows + self.held.values().sum::<u64>() }))
    }

    /// Checks the sizes that `batch` claims, and returns the bytes that it will take.
    fn admit(&mut self, batch: arrow_ipc::RecordBatch, body: &Range<u64>) -> Result<u64> {
        let mut bytes = 0u64;
        for buffer in batch.buffers().into_iter().flatten() {
            let start = body.start.saturating_add(buffer.offset() as u64);
            let mut length = buffer.length() as u64;
            if start.saturating_add(length) > body.end {
                return Err(unsound(self.input, "a buffer lies outside its message"));
            } else if batch.compression().is_some() && length >= 8 {
                let prefix = bytemuck::pod_read_unaligned(&self.bytes(start, 8)?);
                length = u64::try_from(i64::from_le_bytes(prefix)).unwrap_or(length);
            }
            bytes = bytes.saturating_add(length);
        }
        // NULLs and runs have no buffers, however many they are.
        let lengths = batch.nodes().into_iter().flatten().map(|node| node.length() as u64);
        let bytes = bytes.max(lengths.fold(batch.length() as u64, u64::max));
        self.decoded = self.decoded.saturating_add(bytes);
        Expansion::ANY.check(self.input.size(), self.decoded).at("read", self.input.name())?;
        self.check_room(bytes + self.held.values().sum::<u64>()).map(|()| bytes)
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        (bytes <= self.memory).then_some(()).ok_or_else(|| {
            let problem = format!(
                "a record batch of it needs {} of memory; raise {}, or write smaller batches",
                bytesize::ByteSize(bytes),
                Term::Memory
            );
            Error::input(self.input.name(), problem)
        })
    }

    /// That of the message at `place`, which is empty at the end of a stream, and where it ends.
    fn header(&self, place: u64) -> Result<(Buffer, u64)> {
        let number =
            |place| self.bytes(place, 4).map(|it| i32::from_le_bytes([it[0], it[1], it[2], it[3]]));
        let (length, start) = match number(place)? {
            CONTINUATION => (number(place + 4)? as u64, place + 8),
            length => (length as u64, place + 4),
        };
        Ok((self.bytes(start, length)?, start + length))
    }

    /// Checks that so many bytes are in the file, and fit the budget.
    fn within(&self, start: u64, length: u64) -> Result<Range<u64>> {
        if start.saturating_add(length) > self.input.size() {
            return Err(unsound(self.input, "it is cut short"));
        }
        self.check_room(length).map(|()| start..start + length)
    }

    fn bytes(&self, start: u64, length: u64) -> Result<Buffer> {
        self.within(start, length)?;
        let mut bytes = MutableBuffer::from_len_zeroed(length as usize);
        self.input.stored(start)?.read_exact(&mut bytes).at("read", self.input.name())?;
        Ok(bytes.into())
    }

    fn sound<T>(&self, result: std::result::Result<T, impl Display>) -> Result<T> {
        result.map_err(|cause| unsound(self.input, cause))
    }
}
