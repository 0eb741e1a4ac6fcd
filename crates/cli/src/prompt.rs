//! The prompt of `query`: line editing, history, and completion of names.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Result;
use bitsift_table::{Script, quote_name};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Context, Editor};

use crate::report;

const HISTORY_LINES: usize = 1000;

pub struct Prompt {
    editor: Editor<Columns, FileHistory>,
    history: Option<PathBuf>,
    script: Script,
}

impl Prompt {
    /// Tab completes the `names` of columns and tables.
    pub fn new(names: impl Iterator<Item = String>) -> Result<Prompt> {
        // The terminal itself is written to, so that redirected output holds only results.
        let config =
            Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
        let mut editor = Editor::with_config(config.max_history_size(HISTORY_LINES)?.build())?;
        let mut seen = HashSet::new();
        let names = names.filter(|it| !it.contains(char::is_control) && seen.insert(it.clone()));
        editor.set_helper(Some(Columns(names.collect())));
        let history = match std::env::var_os("BITSIFT_HISTORY") {
            Some(path) => Some(path).filter(|path| !path.is_empty()).map(PathBuf::from),
            None => std::env::home_dir().map(|home| home.join(".bitsift_history")),
        };
        // Saving makes the file private, which must not be done to a device such as /dev/null.
        let history = history.filter(|path| path.is_file() || !path.exists());
        let loaded = history.as_ref().map_or(Ok(()), |path| editor.load_history(path));
        let mut prompt = Prompt { editor, history, script: Script::default() };
        if !matches!(&loaded, Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::NotFound)
        {
            prompt.check_history(loaded);
        }
        Ok(prompt)
    }

    /// The statements that the next lines end; `None` after Ctrl-D.
    pub fn read(&mut self) -> Result<Option<Vec<String>>> {
        let mut typed = String::new();
        loop {
            match self.editor.readline(if self.script.is_open() {
                "      .. "
            } else {
                "bitsift> "
            }) {
                Ok(line)
                    if !self.script.is_open()
                        && matches!(
                            line.trim_end_matches(';').trim(),
                            "exit" | "quit" | ".exit" | ".quit"
                        ) =>
                {
                    return Ok(None);
                }
                Ok(line)
                    if !self.script.is_open()
                        && (line.starts_with('.')
                            || line.trim_end_matches(';').trim() == "help") =>
                {
                    report::line(
                        "End a statement with ; and leave with Ctrl-D. SHOW TABLES lists the tables, and Tab their columns.",
                    );
                }
                Ok(line) => {
                    let line = line + "\n";
                    typed += &line;
                    let ended = self.script.push(&line);
                    if !ended.is_empty() {
                        self.editor.add_history_entry(typed.trim())?;
                        let saved = self
                            .history
                            .as_ref()
                            .map_or(Ok(()), |path| self.editor.append_history(path));
                        self.check_history(saved);
                        return Ok(Some(ended));
                    }
                }
                Err(ReadlineError::Interrupted) => (typed, self.script) = Default::default(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn check_history(&mut self, result: rustyline::Result<()>) {
        if let Err(error) = result
            && let Some(path) = self.history.take()
        {
            report::notice(format_args!("history is not kept in {}: {error}", path.display()));
        }
    }
}

struct Columns(Vec<String>);

impl Columns {
    /// Where the name that `typed` ends with starts, and the columns that begin so.
    fn matching(&self, typed: &str) -> (usize, Vec<String>) {
        let start = match typed.rfind('"').filter(|_| typed.matches('"').count() % 2 == 1) {
            Some(quote) => quote,
            None => typed.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len(),
        };
        let prefix = typed[start..].trim_start_matches('"').to_lowercase();
        let names = self.0.iter().filter(|name| name.to_lowercase().starts_with(&prefix));
        (start, names.map(|name| quote_name(name)).collect())
    }
}

impl Completer for Columns {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.matching(&line[..cursor]))
    }
}

impl rustyline::hint::Hinter for Columns {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Columns {}
impl rustyline::validate::Validator for Columns {}
impl rustyline::Helper for Columns {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_complete_in_any_case_and_are_quoted_where_they_must_be() {
        let columns = Columns(["Origin", "order", "order id", "dest"].map(String::from).into());
        assert_eq!(
            columns.matching("SELECT or"),
            (7, ["Origin", "\"order\"", "\"order id\""].map(String::from).into())
        );
        assert_eq!(columns.matching("max(\"order "), (4, vec!["\"order id\"".into()]));
    }
}
