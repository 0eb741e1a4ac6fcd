//! Refuses a workbook that would take too much time or memory, before it is opened. The library holds
//! shared strings and styles whole, and reads an element of any length.

use std::io::{BufReader, Read};
use std::path::Path;

use bitsift_io::{Archive, Expansion, Input, Member, PathContext, Term};
use bitsift_value::{Error, Result};
use quick_xml::events::Event;

use super::unsound;

pub(super) const MOST_ROWS: u32 = 1 << 20;
pub(super) const MOST_COLUMNS: u32 = 1 << 14;
/// Of a workbook's parts, and of its text. Real sheets reach about 20, as each cell has its name.
pub(super) const EXPANSION: Expansion = Expansion { times: 250, least: 256 << 20 };
/// Of the memory for the parts that are held.
const HELD: Expansion = Expansion { times: 250, least: 64 << 20 };
/// A sheet that is packed no tighter than this hides no element that is out of all proportion.
const USUAL_RATIO: u64 = 20;
/// Excel's longest text is a tenth of this, even with every character escaped.
const LONGEST_ELEMENT: u64 = 4 << 20;
const DEEPEST: usize = 64;
/// About what is kept of a shared string beside its text, and of any element of the other held parts.
const STRING_BYTES: u64 = 48;
const ELEMENT_BYTES: u64 = 256;

pub(crate) fn check(input: &Input, archive: &mut Archive, memory: u64) -> Result<()> {
    let path = input.name();
    let (members, mut held) = (archive.members().to_vec(), 0);
    let is_in = |ending| members.iter().any(|it| it.name.to_lowercase().ends_with(ending));
    if !members.iter().any(|it| it.name.to_lowercase().contains("workbook"))
        || is_in("workbook.bin")
    {
        let what = match archive.has("mimetype") {
            true => "an OpenDocument file",
            false if is_in("workbook.bin") => "a binary .xlsb workbook",
            false => "an Office document, and no workbook",
        };
        return Err(Error::input(path, format!("this is {what}; save its table as .xlsx or CSV")));
    }
    EXPANSION.check(input.size(), members.iter().map(|it| it.size).sum()).at("read", path)?;
    for member @ Member { size, stored, .. } in &members {
        let name = member.name.to_lowercase();
        let has_strings = name.ends_with("sharedstrings.xml");
        let is_held = has_strings
            || ["styles.xml", "theme1.xml", "workbook.xml", "workbook.xml.rels", "_rels/.rels"]
                .iter()
                .any(|ending| name.ends_with(ending));
        let hold = |bytes: u64| {
            HELD.check(input.size(), bytes).at("read", path)?;
            (bytes <= memory).then_some(()).ok_or_else(|| {
                let (memory, term) = (bytesize::ByteSize(memory), Term::Memory);
                let problem =
                    format!("its texts and styles need more than {memory} of memory; raise {term}");
                Error::input(path, problem)
            })
        };
        if is_held {
            held += size;
            hold(held)?;
            let (elements, strings) = scan(archive.content(member)?, path)?;
            held += if has_strings { strings * STRING_BYTES } else { elements * ELEMENT_BYTES };
            hold(held)?;
        } else if !name.ends_with(".xml") {
            HELD.check(*stored, *size).at("read", path)?;
        } else if *size > LONGEST_ELEMENT.max(stored * USUAL_RATIO) {
            scan(archive.content(member)?, path)?;
        }
    }
    Ok(())
}

/// Counts the elements of a part, and its shared strings. A cell or a string counts as one element
/// for the limit on length.
fn scan(part: impl Read, path: &Path) -> Result<(u64, u64)> {
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(part).take(LONGEST_ELEMENT));
    let (mut buffer, mut elements, mut strings) = (Vec::new(), 0u64, 0);
    let (mut depth, mut cell_depth) = (0, None);
    loop {
        buffer.clear();
        let event = xml.read_event_into(&mut buffer);
        if xml.get_ref().limit() == 0 || depth > DEEPEST {
            let limits = format!("{} MiB or {DEEPEST} levels", LONGEST_ELEMENT >> 20);
            return Err(Error::input(
                path,
                format!("an element of it is over the limit of {limits}"),
            ));
        }
        match event.map_err(|cause| unsound(path, cause))? {
            Event::Eof => return Ok((elements, strings)),
            ref event @ (Event::Start(ref element) | Event::Empty(ref element)) => {
                let name = element.local_name();
                (elements, strings) = (elements + 1, strings + u64::from(name.as_ref() == "si"));
                if matches!(event, Event::Start(_)) {
                    cell_depth =
                        cell_depth.or(matches!(name.as_ref(), "c" | "si").then_some(depth));
                    depth += 1;
                }
                if elements.is_multiple_of(1 << 16) {
                    bitsift_io::check_interrupt()?;
                }
            }
            Event::End(_) => {
                depth = depth.saturating_sub(1);
                cell_depth.take_if(|&mut cell| cell == depth);
            }
            _ => {}
        }
        if cell_depth.is_none() {
            xml.get_mut().set_limit(LONGEST_ELEMENT);
        }
    }
}
