//! Turns archives, workbooks and Arrow files into what the readers take. That waits
//! until the table is loaded, since only then are an append's options known.

mod workbook;

use std::borrow::Cow;
use std::path::Path;

use bitsift_io::{Archive, Expansion, Input, PathContext, Position, Spool};
use bitsift_value::{Error, Result};

use crate::arrow::Batches;
use crate::lakehouse::check_archived;
use crate::signature::{Content, identify, is_stored_compressed};
use crate::sources::{Format, Source, only_data_files, partition, while_unchanged};
use crate::{Context, ReadOptions};

/// So much may be held while a file is unpacked, under any budget.
const LEAST_MEMORY: u64 = 64 << 20;
/// What is compressed already hardly gets smaller, unless it is made to hide a great deal.
const SECOND_LAYER: Expansion = Expansion { times: 10, least: 8 << 20 };

/// `sources`, with each packed one replaced by the tables in it.
pub(crate) fn unpack<'a>(
    sources: &'a [Source],
    options: &ReadOptions,
    context: &Context,
    notices: &mut Vec<String>,
) -> Result<Cow<'a, [Source]>> {
    let Some(temporary) = sources.iter().find_map(|it| Some(&it.packed.as_ref()?.1)) else {
        return Ok(sources.into());
    };
    let (spool, memory) = (Spool::new(temporary, 0), context.memory().max(LEAST_MEMORY));
    let mut unpacker = Unpacker { spool, options, context, memory, notices, tables: Vec::new() };
    for source in sources {
        let Some((content, _)) = source.packed else {
            unpacker.tables.push(source.clone());
            continue;
        };
        unpacker.spool.next_file(source.input.size());
        let add = || unpacker.add(source.clone(), content, false);
        while_unchanged(std::slice::from_ref(source), add)?;
    }
    Ok(unpacker.tables.into())
}

struct Unpacker<'a> {
    spool: Spool,
    options: &'a ReadOptions,
    context: &'a Context<'a>,
    memory: u64,
    notices: &'a mut Vec<String>,
    tables: Vec<Source>,
}

impl Unpacker<'_> {
    fn add(&mut self, mut source: Source, content: Content, is_member: bool) -> Result<()> {
        let (format, input, is_sheet) = match content {
            Content::Table(format) => (format, source.input.clone(), false),
            Content::CompressedParquet => (Format::Parquet, self.expanded(&source.input)?, false),
            Content::Compressed => {
                let (name, mut outer) = (source.input.name(), self.spool.scratch());
                outer.next_file(source.input.size());
                let mut content = source.input.decompressed(&Position::default())?;
                let inner = outer.add(name, SECOND_LAYER, |inner| {
                    std::io::copy(&mut content, inner).map(drop).at("unpack", name)
                })?;
                // The spool's limit is on the two layers together.
                let input = self.expanded(&inner)?;
                let content = identify(&input)?;
                if content == Content::Compressed || is_stored_compressed(&input)? {
                    return Err(Error::input(input.name(), "it is compressed over and over"));
                }
                return self.add(Source { input, ..source }, content, is_member);
            }
            Content::Compound => return Err(workbook::refusal(&self.expanded(&source.input)?)),
            Content::Arrow => {
                let input = self.expanded(&source.input)?;
                let (input, batches) =
                    Batches::of_file(input, self.memory, self.context, &mut self.spool)?;
                source.batches = Some(batches.into());
                (Format::Arrow, input, false)
            }
            Content::Zip => {
                let input = self.expanded(&source.input)?;
                let mut archive = Archive::open(&input)?;
                if !archive.is_document() && is_member {
                    let problem = "this is an archive inside an archive; unzip the outer one first";
                    return Err(Error::input(input.name(), problem));
                } else if !archive.is_document() {
                    return self.add_members(&source, archive);
                }
                workbook::check(&input, &mut archive, self.memory)?;
                let text = workbook::as_text(&input, self.options, &mut self.spool, self.notices)?;
                (Format::Csv, text, true)
            }
        };
        self.tables.push(Source { input, format, is_sheet, packed: None, ..source });
        Ok(())
    }

    /// The same input with its compression, if it has any, undone on disk.
    fn expanded(&mut self, input: &Input) -> Result<Input> {
        Ok(match is_stored_compressed(input)? {
            true => self.spool.copy(input.name(), input.decompressed(&Position::default())?)?,
            false => input.clone(),
        })
    }

    /// An archive stands for its files as a folder does.
    fn add_members(&mut self, source: &Source, mut archive: Archive) -> Result<()> {
        let name = source.input.name();
        check_archived(name, archive.members().iter().map(|it| it.name.as_str()))?;
        let files = archive.members().iter().filter(|it| !it.is_litter());
        let files = files.map(|it| (archive.path_of(it), it.clone())).collect();
        let files = only_data_files(files, |(path, _)| path, self.notices);
        match &files[..] {
            [] => return Err(Error::input(name, "this zip archive has no data file")),
            [_] => {}
            all => self.notices.push(format!(
                "{}: its {} data files are read as one table",
                name.display(),
                all.len()
            )),
        }
        for (path, member) in files {
            let file = archive.file(&member, &mut self.spool.scratch())?;
            let input = self.spool.copy(&path, file)?;
            let mut columns = source.partition.clone();
            columns.extend(Path::new(&member.name).parent().map(partition).unwrap_or_default());
            let path = source.path.as_ref().map(|archive| format!("{archive}/{}", member.name));
            let content = identify(&input)?;
            // By this an append knows the archive without downloading it.
            let stamp = source.stamp.filter(|_| bitsift_io::remote::is_url(name));
            let file = Source { input, path, stamp, partition: columns, ..source.clone() };
            self.add(file, content, true)?;
        }
        Ok(())
    }
}
