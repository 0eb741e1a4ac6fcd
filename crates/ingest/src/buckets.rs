//! From URLs to the files that they stand for, by the rules of local folders and patterns.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::path::Path;

use bitsift_io::is_hidden;
use bitsift_io::remote::{Client, Object, RemoteFile, Service, Url, failure, service_of};
use bitsift_value::{Error, Result};
use glob::{MatchOptions, Pattern};

use super::lakehouse::{self, TableFormat};
use super::sources::{is_text, only_data_files};

/// Finds the files of one job.
pub(super) struct Finder<'a> {
    client: &'a mut dyn Client,
    notices: &'a mut Vec<String>,
    /// The URLs of the folders that have been asked whether they are the top of a table.
    probed: HashSet<String>,
    /// The tables of Delta Lake and its like, by the URLs of their top folders.
    tables: HashMap<String, TableFormat>,
}

impl<'a> Finder<'a> {
    pub fn new(client: &'a mut dyn Client, notices: &'a mut Vec<String>) -> Self {
        Finder { client, notices, probed: HashSet::new(), tables: HashMap::new() }
    }

    /// `url` is an object if there is one, or else a folder, or else a pattern.
    pub fn files<'u>(&mut self, url: Url<'u>) -> Result<Vec<RemoteFile<'u>>> {
        let (service, key) = (service_of(url)?, url.key());
        if key.trim_end_matches('/').ends_with(".sift") {
            return Err(index_refusal(url.to_string()));
        } else if service == Service::Web {
            return Ok(vec![RemoteFile::Web(url)]);
        }
        let folder = url.folder();
        let object = if folder == key { None } else { self.client.object(url)? };
        let mut objects = match object {
            Some(object) if object.size > 0 => vec![self.named(url, object)?],
            // An empty object may only mark a folder.
            empty => match (self.list(url, &folder)?, empty) {
                (inside, _) if !inside.is_empty() => self.in_folder(url, &folder, inside)?,
                (_, Some(empty)) => vec![empty],
                _ if url.first_wildcard().is_some() => self.matching(url)?,
                _ => {
                    let problem = "there is no such object or folder";
                    return Err(failure(url, ErrorKind::NotFound, problem).into());
                }
            },
        };
        objects.sort_by(|a, b| a.key.split('/').cmp(b.key.split('/')));
        objects.dedup();
        Ok(objects.into_iter().map(RemoteFile::Object).collect())
    }

    /// All whose keys start with `prefix`. Afterwards every table is known that one of them is in.
    fn list(&mut self, url: Url, prefix: &str) -> Result<Vec<Object>> {
        let mut objects = self.client.list(url, prefix)?;
        // The marker of the folder itself comes without its slash.
        objects.retain(|object| object.key.starts_with(prefix));
        if !objects.is_empty() {
            self.note_tables(&objects);
            self.probe_above(url, prefix)?;
        }
        Ok(objects)
    }

    fn note_tables(&mut self, objects: &[Object]) {
        for object in objects {
            if let Some((top, format)) = lakehouse::table_shown_by(&object.key) {
                self.tables.insert(format!("{}/{top}", object.bucket), format);
            }
        }
    }

    fn probe_above(&mut self, url: Url, key: &str) -> Result<()> {
        let is_new = |folder: &&str| self.probed.insert(format!("{}/{folder}", url.root()));
        let prefixes: Vec<String> = folders_of(key)
            .filter(is_new)
            .flat_map(|folder| lakehouse::LOG_PREFIXES.map(|log| format!("{folder}{log}")))
            .collect();
        let found = self.client.sample(url, &prefixes)?;
        self.note_tables(&found);
        Ok(())
    }

    fn check_tables(&self, url: Url, object: &Object) -> Result<()> {
        let name = object.name();
        match folders_of(&name).find_map(|folder| self.tables.get_key_value(folder)) {
            Some((top, format)) => Err(format.refusal(url.to_string().as_ref(), top.as_ref())),
            None => Ok(()),
        }
    }

    /// An object that the user has named.
    fn named(&mut self, url: Url, object: Object) -> Result<Object> {
        if !is_text(object.key.as_ref()) {
            self.probe_above(url, &object.key)?;
            self.check_tables(url, &object)?;
        }
        Ok(object)
    }

    /// Of the objects `inside` a `folder`, those with a data file's ending or, if there is none, all.
    fn in_folder(&mut self, url: Url, folder: &str, inside: Vec<Object>) -> Result<Vec<Object>> {
        let name = format!("{}/{folder}", url.root());
        let indexes: HashSet<String> =
            inside.iter().filter_map(|it| index_shown_by(&it.key)).map(String::from).collect();
        if indexes.contains(folder) {
            return Err(index_refusal(name));
        }
        let is_taken = |object: &Object| {
            object.size > 0
                && !object.key[folder.len()..].split('/').any(is_hidden)
                && !folders_of(&object.key).any(|above| indexes.contains(above))
        };
        let taken: Vec<Object> = inside.into_iter().filter(is_taken).collect();
        taken.iter().try_for_each(|object| self.check_tables(url, object))?;
        if taken.is_empty() {
            return Err(Error::input(name, "this folder has no data file"));
        }
        let named = taken.into_iter().map(|object| (object.name().into(), object)).collect();
        let data = only_data_files(named, |(name, _)| name, self.notices);
        Ok(data.into_iter().map(|(_, object)| object).collect())
    }

    /// The objects that match the pattern `url`, and those of the folders that do.
    fn matching(&mut self, url: Url) -> Result<Vec<Object>> {
        let (key, refusal) = (url.key(), |problem| Error::input(url.to_string(), problem));
        let pattern = Pattern::new(key.trim_end_matches('/')).map_err(|it| refusal(it.msg))?;
        let options = MatchOptions {
            require_literal_separator: true,
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        let matches = |path: &str| pattern.matches_with(path.trim_end_matches('/'), options);
        let (mut files, mut folders) = (Vec::new(), BTreeMap::<String, Vec<Object>>::new());
        let fixed = &key[..url.first_wildcard().unwrap_or(0)];
        for object in self.list(url, fixed)? {
            let folder = folders_of(&object.key).find(|it| it.len() > fixed.len() && matches(it));
            if let Some(folder) = folder.map(String::from) {
                folders.entry(folder).or_default().push(object);
            } else if object.size > 0 && !key.ends_with('/') && matches(&object.key) {
                if !is_text(object.key.as_ref()) {
                    self.check_tables(url, &object)?;
                }
                files.push(object);
            }
        }
        for (folder, inside) in folders {
            files.extend(self.in_folder(url, &folder, inside)?);
        }
        if files.is_empty() { Err(refusal("no file matches this pattern")) } else { Ok(files) }
    }
}

/// The folders that hold `key`, each with its last slash, from the empty one down.
fn folders_of(key: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(key.match_indices('/').map(|(at, _)| &key[..=at]))
}

/// The folder of `key`, if that is one of an index's files.
fn index_shown_by(key: &str) -> Option<&str> {
    let folder = folders_of(key).last()?;
    let segment = key[folder.len()..].strip_suffix(".segment").and_then(|it| it.split_once('-'));
    let is_segment =
        segment.is_some_and(|(at, hash)| at.parse::<u64>().is_ok() && hash.len() == 16);
    (is_segment || key.ends_with(".sift/manifest")).then_some(folder)
}

fn index_refusal(name: impl AsRef<Path>) -> Error {
    let problem = "an index is not read from a bucket or a server; copy its folder to this machine";
    Error::input(name.as_ref(), problem)
}
