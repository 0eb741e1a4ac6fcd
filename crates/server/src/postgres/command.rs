//! The statements that are about a connection, and not about tables.

use bitsift_table::pieces;
use bitsift_value::excerpt;

use super::failure::{self, Failure, Result};

/// The tag that a statement's completion has.
pub(super) type Tag = &'static str;

#[derive(Debug, PartialEq)]
pub(super) enum Command {
    Begin(Tag),
    Commit {
        is_chained: bool,
    },
    Rollback {
        is_chained: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// Without a value, it goes back to what the connection started with.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
        tag: Tag,
    },
    ResetAll,
    /// Without a name, these three are about all.
    Show(Option<String>),
    Deallocate(Option<String>),
    Close(Option<String>),
    DiscardAll,
    Declare {
        name: String,
        query: String,
        is_held: bool,
        is_binary: bool,
    },
    Fetch {
        name: String,
        rows: u64,
        is_skipped: bool,
    },
    /// What it asks for always holds here.
    Nothing(Tag),
}

struct Words<'a> {
    sql: &'a str,
    rest: &'a [&'a str],
}

impl Command {
    /// `None` if `sql` is for the database.
    pub fn parse(sql: &str) -> Result<Option<Command>> {
        const VERBS: [&str; 18] = [
            "begin",
            "start",
            "commit",
            "end",
            "rollback",
            "abort",
            "savepoint",
            "release",
            "set",
            "reset",
            "show",
            "deallocate",
            "discard",
            "declare",
            "fetch",
            "move",
            "close",
            "unlisten",
        ];
        /// Only the query of a cursor goes on for longer.
        const MOST_WORDS: usize = 1000;
        let first = pieces(sql).next().unwrap_or_default();
        let Some(verb) = VERBS.into_iter().find(|it| first.eq_ignore_ascii_case(it)) else {
            return Ok(None);
        };
        let rest: Vec<&str> = pieces(sql).skip(1).take(MOST_WORDS).collect();
        let mut words = Words { sql, rest: &rest };
        let command = match verb {
            "begin" | "start" => {
                words.any(&["transaction", "work"]);
                words.modes()?;
                Command::Begin(if verb == "begin" { "BEGIN" } else { "START TRANSACTION" })
            }
            "commit" | "end" | "rollback" | "abort" => {
                words.ending(matches!(verb, "commit" | "end"))?
            }
            "savepoint" => Command::Savepoint(words.name()?),
            "release" => Command::Release(words.name_after("savepoint")?),
            "set" => words.set()?,
            "reset" if words.take("all") => Command::ResetAll,
            "reset" => {
                Command::Set { name: words.setting()?, value: None, is_local: false, tag: "RESET" }
            }
            "show" if words.take("tables") => return Ok(None),
            "show" => Command::Show((!words.take("all")).then(|| words.setting()).transpose()?),
            "deallocate" => {
                words.take("prepare");
                Command::Deallocate(words.name_or_all()?)
            }
            "close" => Command::Close(words.name_or_all()?),
            "discard" if words.take("all") => Command::DiscardAll,
            "discard" if words.any(&["plans", "sequences", "temp", "temporary"]) => {
                Command::Nothing("DISCARD")
            }
            "declare" => return words.declare().map(Some),
            "fetch" | "move" => words.fetch(verb == "move")?,
            "unlisten" if words.take("*") => Command::Nothing("UNLISTEN"),
            _ => return Err(words.unexpected()),
        };
        if words.rest.is_empty() { Ok(Some(command)) } else { Err(words.unexpected()) }
    }

    /// Whether it may run in a transaction that has failed.
    pub fn ends_failure(&self) -> bool {
        matches!(self, Command::Commit { .. } | Command::Rollback { .. } | Command::RollbackTo(_))
    }
}

impl<'a> Words<'a> {
    /// Moves past the words of `phrase`, if those come next.
    fn take(&mut self, phrase: &str) -> bool {
        let mut rest = self.rest.iter();
        let is_next = phrase
            .split(' ')
            .all(|word| rest.next().is_some_and(|it| it.eq_ignore_ascii_case(word)));
        if is_next {
            self.rest = rest.as_slice();
        }
        is_next
    }

    fn any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    fn unexpected(&self) -> Failure {
        let place = self.rest.first().map_or("its end".into(), |it| excerpt(it));
        Failure::new(failure::SYNTAX, format!("the SQL cannot be parsed at {place}"))
    }

    fn offset(&self, piece: &str) -> usize {
        piece.as_ptr().addr() - self.sql.as_ptr().addr()
    }

    /// A word as it is written, or what is in quotes, and which of those it is.
    fn word(&mut self) -> Result<(String, bool)> {
        let Some(&first) = self.rest.first() else { return Err(self.unexpected()) };
        if first.starts_with("E'") || first.starts_with("e'") {
            return Err(Failure::unsupported("a text with escapes, in this statement,"));
        }
        let Some(quote) = first.chars().next().filter(|it| ['\'', '"'].contains(it)) else {
            if !first.starts_with(|it: char| it.is_alphanumeric() || it == '_') {
                return Err(self.unexpected());
            }
            self.rest = &self.rest[1..];
            return Ok((first.into(), false));
        };
        // A doubled quote ends one piece and starts the next.
        let (mut parts, mut end) = (Vec::new(), self.offset(first));
        while let Some(&piece) =
            self.rest.first().filter(|it| self.offset(it) == end && it.starts_with(quote))
        {
            parts.push(piece[1..].strip_suffix(quote).ok_or_else(|| self.unexpected())?);
            (self.rest, end) = (&self.rest[1..], end + piece.len());
        }
        Ok((parts.join(&quote.to_string()), true))
    }

    fn name(&mut self) -> Result<String> {
        if self.rest.first().is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit())) {
            return Err(self.unexpected());
        }
        self.word().map(|(name, is_quoted)| if is_quoted { name } else { name.to_lowercase() })
    }

    fn name_after(&mut self, optional: &str) -> Result<String> {
        if self.rest.len() > 1 {
            self.take(optional);
        }
        self.name()
    }

    fn name_or_all(&mut self) -> Result<Option<String>> {
        (!self.take("all")).then(|| self.name()).transpose()
    }

    fn setting(&mut self) -> Result<String> {
        const PHRASES: [(&str, &str); 3] = [
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
        ];
        match PHRASES.iter().find(|it| self.take(it.0)) {
            Some((_, name)) => Ok((*name).into()),
            None => Ok(self.name()?.to_lowercase()),
        }
    }

    fn ending(&mut self, is_commit: bool) -> Result<Command> {
        self.any(&["transaction", "work"]);
        if !is_commit && self.take("to") {
            return self.name_after("savepoint").map(Command::RollbackTo);
        }
        let is_chained = !self.take("and no chain") && self.take("and chain");
        Ok(if is_commit {
            Command::Commit { is_chained }
        } else {
            Command::Rollback { is_chained }
        })
    }

    /// Those of a transaction. Returns whether it only reads, if they say.
    fn modes(&mut self) -> Result<Option<bool>> {
        let mut is_read_only = None;
        loop {
            if self.any(&["isolation level repeatable read", "isolation level serializable"]) {
                let refusal = Failure::unsupported("an isolation level above READ COMMITTED");
                return Err(refusal.with_hint("each statement sees the latest commit"));
            } else if self.take("read only") {
                is_read_only = Some(true);
            } else if self.take("read write") {
                is_read_only = Some(false);
            } else if !self
                .any(&["isolation level read committed", "isolation level read uncommitted"])
                && !self.any(&["deferrable", "not deferrable", ","])
            {
                return Ok(is_read_only);
            }
        }
    }

    fn set(&mut self) -> Result<Command> {
        let set = |name: &str, value, is_local| Command::Set {
            name: name.into(),
            value,
            is_local,
            tag: "SET",
        };
        if self.take("session characteristics as transaction") {
            let set =
                |is_on: bool| set("default_transaction_read_only", Some(is_on.to_string()), false);
            return Ok(self.modes()?.map_or(Command::Nothing("SET"), set));
        } else if self.take("transaction") {
            return self.modes().map(|_| Command::Nothing("SET"));
        }
        let is_local = !self.take("session") && self.take("local");
        let name = match () {
            _ if self.take("names") => "client_encoding".into(),
            _ if self.take("schema") => "search_path".into(),
            _ => self.setting()?,
        };
        self.any(&["=", "to"]);
        if self.take("default") || name == "timezone" && self.take("local") {
            return Ok(set(&name, None, is_local));
        } else if name == "timezone" && self.take("interval") {
            // An interval counts east of UTC, and a zone's name west.
            let east = self.word()?.0;
            self.take("hour to minute");
            let west = east
                .strip_prefix('-')
                .map_or(format!("-{}", east.trim_start_matches('+')), |it| format!("+{it}"));
            return Ok(set(&name, Some(format!("UTC{west}")), is_local));
        }
        let mut values = Vec::new();
        while values.is_empty() || self.take(",") {
            let sign = if self.take("-") { "-" } else { "" };
            self.take("+");
            values.push(sign.to_owned() + &self.word()?.0);
        }
        Ok(set(&name, Some(values.join(", ")), is_local))
    }

    fn declare(&mut self) -> Result<Command> {
        let (name, is_binary) = (self.name()?, self.take("binary"));
        while self.any(&["no scroll", "insensitive", "asensitive"]) {}
        if self.take("scroll") {
            return Err(Failure::unsupported("a cursor that scrolls"));
        }
        let is_cursor = self.take("cursor");
        let is_held = !self.take("without hold") && self.take("with hold");
        match (is_cursor && self.take("for"), self.rest.first()) {
            (true, Some(first)) => {
                let query = self.sql[self.offset(first)..].into();
                Ok(Command::Declare { name, query, is_held, is_binary })
            }
            _ => Err(self.unexpected()),
        }
    }

    fn fetch(&mut self, is_skipped: bool) -> Result<Command> {
        let is_named = self.rest.len() == 1;
        if !is_named
            && self.any(&[
                "prior",
                "first",
                "last",
                "absolute",
                "relative",
                "backward",
                "-",
                "forward -",
            ])
        {
            return Err(Failure::unsupported("moving a cursor other than forward"));
        }
        let rows = match () {
            _ if is_named => 1,
            _ if self.any(&["forward all", "all"]) => u64::MAX,
            _ => {
                self.any(&["forward", "next"]);
                let count = self.rest.first().and_then(|it| it.parse().ok());
                self.rest = &self.rest[usize::from(count.is_some())..];
                count.unwrap_or(1)
            }
        };
        if rows == 0 {
            return Err(Failure::unsupported("fetching a cursor's row again"));
        }
        self.any(&["from", "in"]);
        Ok(Command::Fetch { name: self.name()?, rows, is_skipped })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(sql: &str) -> Command {
        Command::parse(sql).unwrap().unwrap()
    }

    #[test]
    fn quotes_keep_their_text() {
        let value = Some("it's; $user, B".into());
        assert_eq!(
            parsed("set LOCAL \"A.b\" to 'it''s; $user', /* , */ B"),
            Command::Set { name: "a.b".into(), value, is_local: true, tag: "SET" }
        );
        assert_eq!(parsed("RELEASE \"Sp\""), Command::Release("Sp".into()));
        assert_eq!(parsed("release savepoint"), Command::Release("savepoint".into()));
    }

    #[test]
    fn a_cursor_takes_the_rest_as_its_query() {
        let (name, query) = ("c".into(), "FROM t -- all".into());
        assert_eq!(
            parsed("DECLARE C NO SCROLL CURSOR WITH HOLD FOR FROM t -- all"),
            Command::Declare { name, query, is_held: true, is_binary: false }
        );
    }

    #[test]
    fn nothing_is_ignored() {
        for sql in [
            "COMMIT PREPARED 'x'",
            "BEGIN x",
            "SET a = 'b",
            "SET a",
            "FETCH 2",
            "DECLARE c CURSOR FOR",
        ] {
            assert_eq!(Command::parse(sql).unwrap_err().code, failure::SYNTAX, "{sql}");
        }
        assert!(Command::parse("SHOW TABLES").unwrap().is_none());
    }
}
