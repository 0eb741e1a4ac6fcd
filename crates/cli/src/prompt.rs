//! The prompt of `query`: line editing, history, and Tab.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Result;
use bitsift_table::{Database, Script};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Context, Editor};

use crate::{completion, report};

const HISTORY_LINES: usize = 1000;

const HELP: &str = "End a statement with ; and leave with Ctrl-D. SHOW TABLES lists the tables.
Tab completes names. .all switches between whole results and those that fit.";

pub enum Typed {
    Statements(Vec<String>),
    /// `.all`
    All,
    /// Ctrl-D, or a word for leaving.
    End,
}

pub struct Prompt {
    editor: Editor<Tab, FileHistory>,
    history: Option<PathBuf>,
    script: Script,
}

impl Prompt {
    pub fn new() -> Result<Prompt> {
        // The terminal itself is written to, so that redirected output holds only results.
        let config =
            Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
        let mut editor = Editor::with_config(config.max_history_size(HISTORY_LINES)?.build())?;
        editor.set_helper(Some(Tab::default()));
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

    /// Reads lines until they ask for something. Tab completes the names in `database`.
    pub fn read(&mut self, database: &Database) -> Result<Typed> {
        let mut typed = String::new();
        self.tab().database = database.clone();
        loop {
            if !self.script.is_open() {
                self.tab().earlier.clear();
            }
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
                    return Ok(Typed::End);
                }
                Ok(line)
                    if !self.script.is_open() && line.trim().trim_end_matches(';') == ".all" =>
                {
                    return Ok(Typed::All);
                }
                Ok(line)
                    if !self.script.is_open()
                        && (line.starts_with('.')
                            || line.trim_end_matches(';').trim() == "help") =>
                {
                    report::line(HELP);
                }
                Ok(line) => {
                    let line = line + "\n";
                    typed += &line;
                    self.tab().earlier += &line;
                    let ended = self.script.push(&line);
                    if !ended.is_empty() {
                        self.editor.add_history_entry(typed.trim())?;
                        let saved = self
                            .history
                            .as_ref()
                            .map_or(Ok(()), |path| self.editor.append_history(path));
                        self.check_history(saved);
                        // A copy would keep old versions of the tables open while statements change them.
                        self.tab().database = Database::default();
                        return Ok(Typed::Statements(ended));
                    }
                }
                Err(ReadlineError::Interrupted) => (typed, self.script) = Default::default(),
                Err(ReadlineError::Eof) => return Ok(Typed::End),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn tab(&mut self) -> &mut Tab {
        self.editor.helper_mut().expect("it is set at the start")
    }

    fn check_history(&mut self, result: rustyline::Result<()>) {
        if let Err(error) = result
            && let Some(path) = self.history.take()
        {
            report::notice(format_args!("history is not kept in {}: {error}", path.display()));
        }
    }
}

#[derive(Default)]
struct Tab {
    database: Database,
    /// The lines so far of a statement that has not ended.
    earlier: String,
}

impl Completer for Tab {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let (before, after) = (self.earlier.clone() + &line[..cursor], &line[cursor..]);
        let (start, candidates) =
            report::without_progress(|| completion::complete(&self.database, &before, after));
        // A quote may have been opened in an earlier line.
        Ok(start
            .checked_sub(self.earlier.len())
            .map_or((cursor, Vec::new()), |it| (it, candidates)))
    }
}

impl rustyline::hint::Hinter for Tab {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Tab {}
impl rustyline::validate::Validator for Tab {}
impl rustyline::Helper for Tab {}
