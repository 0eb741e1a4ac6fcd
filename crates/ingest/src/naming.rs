//! Which column of the table each column of a file is.
//!
//! Names match in any letter case. But once a file has a name in two letter cases, each is a column
//! of its own, in all files. Exact repeats of a name match in their order.

use std::collections::{BTreeMap, HashMap, HashSet};

use bitsift_value::{fold_case, nesting, unique_names};

/// For each column whose name was taken, and so has a suffix: what files call it.
pub(crate) type Renamed = BTreeMap<String, String>;

/// The lists of names that files have. Most files share theirs.
#[derive(Default)]
pub(super) struct Headers(HashMap<Vec<String>, usize>);

/// The table's names for the columns of some files.
pub(super) struct Names {
    /// By the header's number. They are distinct in any letter case.
    pub of_header: Vec<Vec<String>>,
    pub renamed: Renamed,
}

impl Headers {
    /// Returns the header's number.
    pub fn add(&mut self, mut header: Vec<String>) -> usize {
        let posing = header.iter_mut().filter(|name| nesting::is_field(name));
        posing.for_each(|name| *name = nesting::top_level(name));
        if header.iter().any(String::is_empty) {
            let unique = unique_names(&header);
            let blanks = header.iter_mut().zip(unique).filter(|(name, _)| name.is_empty());
            blanks.for_each(|(name, by_position)| *name = by_position);
        }
        let next = self.0.len();
        *self.0.entry(header).or_insert(next)
    }

    /// Names the columns for a table that has the `known` ones. If it has no record of those that
    /// were `renamed`, their suffixes tell.
    pub fn name(self, known: &[&str], renamed: Option<&Renamed>) -> Names {
        let mut headers: Vec<_> = self.0.into_iter().collect();
        headers.sort_unstable_by_key(|&(_, number)| number);
        let renamed = renamed.cloned().unwrap_or_else(|| {
            let written: HashSet<_> =
                headers.iter().flat_map(|it| &it.0).map(|it| fold_case(it)).collect();
            let mut guessed = seemingly_renamed(known);
            guessed.retain(|name, _| !written.contains(&fold_case(name)));
            guessed
        });
        let as_written: Vec<String> =
            known.iter().map(|&name| renamed.get(name).map_or(name, |it| it).to_owned()).collect();
        let all = headers.iter().map(|it| &it.0).chain([&as_written]);
        let mut table =
            Table { contested: all.flat_map(|it| contested(it)).collect(), ..Table::default() };
        known.iter().zip(&as_written).for_each(|(name, written)| table.add(name, written));
        let of_header = headers.iter().map(|(header, _)| table.name(header)).collect();
        Names { of_header, renamed: table.renamed.into_values().collect() }
    }
}

/// The names that could be repeats of earlier ones, such as `P_1` after `p`.
pub(super) fn seemingly_renamed(names: &[&str]) -> Renamed {
    let (mut earlier, mut renamed) = (HashSet::new(), Renamed::new());
    for &name in names {
        if let Some((stem, suffix)) = name.rsplit_once('_')
            && let Ok(count @ 1..) = suffix.parse::<usize>()
            && earlier.contains(&fold_case(stem))
            && (count == 1 || earlier.contains(&fold_case(&format!("{stem}_{}", count - 1))))
        {
            renamed.insert(name.into(), stem.into());
        }
        earlier.insert(fold_case(name));
    }
    renamed
}

/// In lower case, the names that a header has in several letter cases.
fn contested(header: &[String]) -> Vec<String> {
    let mut first = HashMap::new();
    let differs =
        |name: &&String| *first.entry(fold_case(name)).or_insert(name.to_string()) != **name;
    header.iter().filter(differs).map(|name| fold_case(name)).collect()
}

#[derive(Default)]
struct Table {
    contested: HashSet<String>,
    /// The columns' names, by the [`key`](Self::key) of what files call them.
    columns: HashMap<String, Vec<String>>,
    /// By a column's name in lower case: the last suffix that its repeats were given.
    taken: HashMap<String, usize>,
    /// By a column's name in lower case: that name, and what files call it.
    renamed: HashMap<String, (String, String)>,
}

impl Table {
    fn key(&self, written: &str) -> String {
        Some(fold_case(written)).filter(|it| !self.contested.contains(it)).unwrap_or(written.into())
    }

    fn add(&mut self, name: &str, written: &str) {
        self.columns.entry(self.key(written)).or_default().push(name.into());
        self.taken.insert(fold_case(name), 0);
        if name != written {
            self.renamed.insert(fold_case(name), (name.into(), written.into()));
        }
    }

    fn name(&mut self, header: &[String]) -> Vec<String> {
        let mut repeats = HashMap::<String, usize>::new();
        let find = |written: &String| {
            let key = self.key(written);
            let columns = self.columns.get(&key);
            let repeat = repeats.entry(key).and_modify(|it| *it += 1).or_default();
            columns?.get(*repeat).cloned()
        };
        let found: Vec<Option<String>> = header.iter().map(find).collect();
        let mut claimed: HashSet<String> = found.iter().flatten().cloned().collect();
        let own: HashSet<String> = header.iter().map(|it| fold_case(it)).collect();
        let name = |(found, written): (Option<String>, &String)| {
            // A table that was exported has the suffixes in its header.
            let exported = || self.renamed.get(&fold_case(written)).map(|it| it.0.clone());
            let name = found.or_else(|| exported().filter(|it| !claimed.contains(it)));
            let name = name.unwrap_or_else(|| self.new_column(written, &own));
            claimed.insert(name.clone());
            name
        };
        found.into_iter().zip(header).map(name).collect()
    }

    /// A suffix makes none of the names in `reserved`.
    fn new_column(&mut self, written: &str, reserved: &HashSet<String>) -> String {
        let folded = fold_case(written);
        let Some(&last) = self.taken.get(&folded) else {
            self.add(written, written);
            return written.into();
        };
        // A repeat gets the letter case of the first, or later files would find two cases.
        let first = self.columns.get(&self.key(written)).map(|names| &names[0]);
        let written =
            first.filter(|it| fold_case(it) == folded).map_or(written, |it| it).to_owned();
        let is_used = |name: String| self.taken.contains_key(&name) || reserved.contains(&name);
        let mut suffix = last + 1;
        while is_used(fold_case(&format!("{written}_{suffix}"))) {
            suffix += 1;
        }
        let name = format!("{written}_{suffix}");
        self.taken.insert(folded, suffix);
        self.add(&name, &written);
        name
    }
}
