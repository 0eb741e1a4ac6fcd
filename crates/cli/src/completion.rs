//! What may come next in a statement that is being typed.

use std::collections::HashSet;

use bitsift_table::{Database, function_names, pieces, quote_name};

use crate::terminal::escape;

const STARTS: &str = "SELECT FROM WITH VALUES PIVOT EXPLAIN DESCRIBE SUMMARIZE SHOW SET COPY \
    INSERT DELETE UPDATE";
/// Those that can begin a value.
const OPENERS: &str = "ALL CASE CAST DATE DISTINCT EXISTS FALSE INTERVAL NOT NULL SELECT TIMESTAMP \
    TIMESTAMPTZ TRUE TRY_CAST";
const KEYWORDS: &str = "ALL AND ANTI AS ASC BETWEEN BY CROSS DESC DISTINCT ELSE END EXCEPT EXCLUDE \
    FILTER FIRST FOLLOWING FROM FULL GROUP HAVING ILIKE IN INNER INTERSECT INTO IS JOIN LAST LEFT \
    LIKE LIMIT NATURAL NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER PARTITION PRECEDING QUALIFY \
    RECURSIVE RIGHT SELECT SEMI SET TABLES THEN TO UNBOUNDED UNION USING VALUES WHEN WHERE WINDOW";
const BEFORE_TABLE: &str = "FROM JOIN INTO UPDATE DESCRIBE SUMMARIZE TABLE COPY PIVOT";
const BEFORE_VALUE: &str = "SELECT WHERE AND OR NOT BY ON HAVING QUALIFY CASE WHEN THEN ELSE \
    DISTINCT SET BETWEEN LIKE ILIKE FROM USING EXCLUDE";
/// Those after which a comma no longer brings another table.
const CLAUSES: &str = "SELECT WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT SET VALUES";
/// The editor counts its candidates in 16 bits.
const MOST_CANDIDATES: usize = u16::MAX as usize;

/// Where the word that `before` ends with starts, and what it can become. `after` follows the cursor.
pub fn complete(database: &Database, before: &str, after: &str) -> (usize, Vec<String>) {
    let mut earlier = tokens(before);
    let rest = &before[earlier.last().map_or(0, Token::end)..];
    let is_in_comment = rest.rsplit('\n').next().is_some_and(|line| line.contains("--"))
        || rest.rfind("/*") > rest.rfind("*/");
    let word = earlier.pop_if(|it| it.end() == before.len() && (it.is_word() || it.is_open()));
    let word = word.unwrap_or(Token { start: before.len(), text: "" });
    if is_in_comment || word.text.starts_with('\'') {
        return (word.start, Vec::new());
    }
    earlier.drain(..earlier.iter().rposition(|it| it.text == ";").map_or(0, |at| at + 1));
    let after = after.trim_start_matches(is_of_word);
    let after = after.strip_prefix('"').filter(|_| word.is_open()).unwrap_or(after);
    let later = tokens(after).into_iter().take_while(|it| it.text != ";");
    let all = Vec::from_iter(earlier.iter().copied().chain([word]).chain(later));
    let statement = Statement { database, table_places: table_places(&all), all: &all };

    let prefix = word.name().to_lowercase();
    let fits = |name: &String| name.to_lowercase().starts_with(&prefix) && escape(name) == *name;
    let names = |names: Vec<String>| {
        let spell = |name: String| match word.is_open() || is_among(&name, KEYWORDS) {
            true => format!("\"{}\"", name.replace('"', "\"\"")),
            false => quote_name(&name),
        };
        Vec::from_iter(names.into_iter().filter(fits).map(spell))
    };
    let words = |words: Vec<&str>| {
        let is_small = word.text.starts_with(char::is_lowercase);
        let spell = |it: &str| if is_small { it.to_lowercase() } else { it.to_uppercase() };
        let mut words =
            Vec::from_iter(words.into_iter().map(spell).filter(|it| fits(it) && !word.is_open()));
        words.sort();
        words
    };
    let listed = |list: &str| words(list.split(' ').collect());
    let values = || {
        or_else(names(statement.columns()), || {
            words(function_names().chain(OPENERS.split(' ')).collect())
        })
    };
    let mut candidates = match &earlier[..] {
        [] => listed(STARTS),
        [.., owner, dot] if dot.text == "." => names(statement.columns_of(&owner.name())),
        _ if statement.table_places.contains(&earlier.len()) => {
            let starts_query = !earlier[earlier.len() - 1].is("FROM JOIN INTO UPDATE ,");
            or_else(names(statement.tables()), || {
                listed(if starts_query { STARTS } else { "unnest" })
            })
        }
        [only] if only.is("EXPLAIN") => listed(STARTS),
        _ if expects_value(&earlier) => or_else(values(), || listed(KEYWORDS)),
        _ => or_else(listed(KEYWORDS), values),
    };
    let mut seen = HashSet::new();
    candidates.retain(|it| seen.len() < MOST_CANDIDATES && seen.insert(it.clone()));
    (word.start, candidates)
}

/// Less likely candidates would only keep Tab from finishing a likely one.
fn or_else(likely: Vec<String>, others: impl FnOnce() -> Vec<String>) -> Vec<String> {
    if likely.is_empty() { others() } else { likely }
}

fn expects_value(earlier: &[Token]) -> bool {
    match earlier {
        [.., before, star] if star.text == "*" => !before.is("SELECT DISTINCT , ."),
        [.., last] => last.is(BEFORE_VALUE) || !last.is_name() && !last.is(") ]"),
        [] => false,
    }
}

struct Statement<'a> {
    database: &'a Database,
    all: &'a [Token<'a>],
    /// The numbers of the tokens that stand where a table does.
    table_places: Vec<usize>,
}

impl Statement<'_> {
    /// Those of the database as it is now, and those that `WITH` defines.
    fn tables(&self) -> Vec<String> {
        let mut names = self.database.table_names().unwrap_or_default();
        names.extend(self.database.known_fields("t").map(|_| "t".into()));
        let defined = self.all.windows(4).filter(|it| {
            it[0].is("WITH RECURSIVE ,") && it[1].is_name() && it[2].is("AS") && it[3].is("(")
        });
        names.extend(defined.map(|it| it[1].name()));
        names
    }

    /// Each table that it names, and what its columns are qualified with.
    fn named(&self) -> impl Iterator<Item = (String, String)> {
        self.table_places.iter().filter(|&&at| self.all[at].is_name()).map(|&at| {
            let alias = self.all[at + 1..].iter().find(|it| !it.is("AS"));
            let alias = alias.filter(|it| it.is_name() && !it.is(KEYWORDS));
            let table = self.all[at].name();
            let own = match self.all[at].text.starts_with('\'') {
                true => bitsift_table::table_name(table.as_ref()),
                false => table.clone(),
            };
            (table, alias.map_or(own, Token::name))
        })
    }

    /// Those of the tables that it names. Until it names one, those of every index.
    fn columns(&self) -> Vec<String> {
        let fields: Vec<_> = match self.named().next() {
            Some(_) => self.named().filter_map(|it| self.database.fields_at_hand(&it.0)).collect(),
            None => self.tables().iter().filter_map(|it| self.database.known_fields(it)).collect(),
        };
        fields.into_iter().flatten().map(|it| it.name).collect()
    }

    fn columns_of(&self, owner: &str) -> Vec<String> {
        let table = self.named().find(|it| it.1.to_lowercase() == owner.to_lowercase());
        let fields = self.database.fields_at_hand(table.as_ref().map_or(owner, |it| &it.0));
        fields.into_iter().flatten().map(|it| it.name).collect()
    }
}

fn table_places(tokens: &[Token]) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Within {
        Tables,
        /// A call in which `FROM` comes before a value.
        Call,
        Other,
    }
    let (mut within, mut around, mut places) = (Within::Other, Vec::new(), Vec::new());
    for (at, token) in tokens[..tokens.len() - 1].iter().enumerate() {
        let follows = |words| at > 0 && tokens[at - 1].is(words);
        if token.is("( [") {
            around.push(within);
            let is_call = follows("extract substring trim overlay");
            within = if is_call { Within::Call } else { Within::Other };
        } else if token.is(") ]") {
            within = around.pop().unwrap_or(Within::Other);
        } else if within == Within::Call || follows(". AS") {
            continue;
        } else if token.is(BEFORE_TABLE) && !follows("DISTINCT")
            || token.is(",") && within == Within::Tables
        {
            within = Within::Tables;
            places.extend((!tokens[at + 1].is("SELECT FROM WITH")).then_some(at + 1));
        } else if token.is(CLAUSES) {
            within = Within::Other;
        }
    }
    places
}

/// A word, a sign, or something in quotes.
#[derive(Clone, Copy)]
struct Token<'a> {
    start: usize,
    text: &'a str,
}

impl Token<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    fn is(&self, words: &str) -> bool {
        is_among(self.text, words)
    }

    fn is_word(&self) -> bool {
        self.text.starts_with(is_of_word) && !self.text.contains('\'')
    }

    fn quote(&self) -> Option<&str> {
        self.text.get(..1).filter(|it| ["\"", "'"].contains(it))
    }

    fn is_name(&self) -> bool {
        self.is_word() || self.quote().is_some()
    }

    /// Whether it lacks its closing quote.
    fn is_open(&self) -> bool {
        self.quote().is_some_and(|quote| self.text.matches(quote).count() % 2 == 1)
    }

    /// Without its quotes.
    fn name(&self) -> String {
        let Some(quote) = self.quote() else { return self.text.into() };
        self.text[1..self.text.len() - usize::from(!self.is_open())]
            .replace(&quote.repeat(2), quote)
    }
}

fn is_of_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// The pieces of `sql`, with `a.b` taken apart and `"a""b"` put together.
fn tokens(sql: &str) -> Vec<Token<'_>> {
    let token = |text| Token { start: str::as_ptr(text).addr() - sql.as_ptr().addr(), text };
    let mut tokens: Vec<Token> = Vec::new();
    for piece in pieces(sql).map(token) {
        match tokens.last_mut() {
            Some(last)
                if last.end() == piece.start
                    && piece.quote().is_some_and(|it| last.quote() == Some(it)) =>
            {
                last.text = &sql[last.start..piece.end()];
            }
            _ if piece.is_word() || piece.text.starts_with('.') => {
                let parts = piece.text.split_inclusive('.').flat_map(|part| {
                    <[&str; 2]>::from(part.split_at(part.trim_end_matches('.').len()))
                });
                tokens.extend(parts.filter(|it| !it.is_empty()).map(token));
            }
            _ => tokens.push(piece),
        }
    }
    tokens
}
