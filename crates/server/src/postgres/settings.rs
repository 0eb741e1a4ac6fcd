//! What `SET` and `SHOW` know. A value that would change how results look is refused, unless it is honoured.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bitsift_table::Clock;
use bitsift_value::excerpt;
use bitsift_value::spelling::parse_boolean;

use super::failure::{self, Failure, Result};

/// The most settings with a dot in their names, which are a client's own.
const MOST_CUSTOM: usize = 100;
const LONGEST: usize = 1000;

#[derive(Clone, Copy)]
enum Rule {
    /// It is a fact about the server.
    Fixed,
    /// Any value does, since it is about something that bitsift lacks.
    Free,
    /// Only these, in lower case and without signs, which all mean its first value.
    Only(&'static [&'static str]),
    Switch,
    Zone,
    Timeout,
}

const ON: Rule = Rule::Only(&["on", "true", "yes", "1"]);
const OFF: Rule = Rule::Only(&["off", "false", "no", "0"]);
const READ_COMMITTED: Rule = Rule::Only(&["readcommitted", "readuncommitted"]);

/// Each one's name, first value and rule. Clients are told of the first few whenever those change.
const KNOWN: &[(&str, &str, Rule)] = &[
    ("application_name", "", Rule::Free),
    ("client_encoding", "UTF8", Rule::Only(&["utf8", "unicode", "sqlascii"])),
    ("DateStyle", "ISO, MDY", Rule::Only(&["iso", "isomdy", "isoymd", "isodmy"])),
    ("default_transaction_read_only", "off", Rule::Switch),
    ("in_hot_standby", "off", Rule::Fixed),
    ("integer_datetimes", "on", Rule::Fixed),
    ("IntervalStyle", "postgres", Rule::Only(&["postgres"])),
    ("is_superuser", "off", Rule::Fixed),
    ("server_encoding", "UTF8", Rule::Fixed),
    ("server_version", "16.0", Rule::Fixed),
    ("session_authorization", "", Rule::Fixed),
    ("standard_conforming_strings", "on", ON),
    ("TimeZone", "UTC", Rule::Zone),
    ("bytea_output", "hex", Rule::Free),
    ("client_min_messages", "notice", Rule::Free),
    ("database", "", Rule::Fixed),
    ("default_transaction_isolation", "read committed", READ_COMMITTED),
    ("escape_string_warning", "on", Rule::Free),
    ("extra_float_digits", "1", Rule::Free),
    ("geqo", "off", Rule::Free),
    ("idle_in_transaction_session_timeout", "0", Rule::Timeout),
    ("jit", "off", Rule::Free),
    ("lc_collate", "C", Rule::Fixed),
    ("lc_ctype", "C", Rule::Fixed),
    ("lc_messages", "C", Rule::Free),
    ("lc_monetary", "C", Rule::Free),
    ("lock_timeout", "0", Rule::Only(&["0"])),
    ("max_connections", "", Rule::Fixed),
    ("max_identifier_length", "63", Rule::Fixed),
    ("max_index_keys", "32", Rule::Fixed),
    ("pid", "", Rule::Fixed),
    ("row_security", "off", Rule::Free),
    ("search_path", "\"$user\", public", Rule::Free),
    ("server_version_num", "160000", Rule::Fixed),
    ("statement_timeout", "0", Rule::Timeout),
    ("synchronous_commit", "on", Rule::Free),
    ("transaction_isolation", "read committed", READ_COMMITTED),
    ("transaction_read_only", "off", Rule::Fixed),
    ("transform_null_equals", "off", OFF),
    ("work_mem", "4MB", Rule::Free),
];
const REPORTED: usize = 13;

/// Values by their names in lower case. A copy is cheap, and so can be gone back to.
#[derive(Clone, Default)]
pub(super) struct Settings(Rc<BTreeMap<String, String>>);

fn known(name: &str) -> Option<usize> {
    KNOWN.iter().position(|it| it.0.eq_ignore_ascii_case(name))
}

/// As Postgres spells it.
pub(super) fn spelling(name: &str) -> &str {
    known(name).map_or(name, |at| KNOWN[at].0)
}

pub(super) fn is_reported(name: &str) -> bool {
    known(name).is_some_and(|at| at < REPORTED)
}

impl Settings {
    /// The first values, with the `facts` about this connection.
    pub fn new(facts: &[(&str, &str)]) -> Settings {
        let values = KNOWN.iter().map(|it| (it.0, it.1)).chain(facts.iter().copied());
        Settings(BTreeMap::from_iter(values.map(|it| (it.0.to_lowercase(), it.1.into()))).into())
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        self.0.get(name).map(String::as_str).ok_or_else(|| unknown(name))
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let refusal = |hint: &str| {
            let problem = format!("{} cannot be '{}' here", excerpt(name), excerpt(value));
            Failure::new(failure::BAD_SETTING, problem).with_hint(hint)
        };
        let (first, rule) = match known(name) {
            Some(at) => (KNOWN[at].1, KNOWN[at].2),
            None if !name.contains('.') => return Err(unknown(name)),
            None if self.0.len() >= KNOWN.len() + MOST_CUSTOM && !self.0.contains_key(name) => {
                return Err(Failure::new(
                    failure::PAST_LIMIT,
                    format!("a connection has at most {MOST_CUSTOM} settings of its own"),
                ));
            }
            None => ("", Rule::Free),
        };
        let plain: String = value.to_lowercase().matches(char::is_alphanumeric).collect();
        let value = match rule {
            _ if name.len().max(value.len()) > LONGEST => return Err(refusal("it is too long")),
            Rule::Fixed => {
                return Err(Failure::new(
                    failure::FIXED_SETTING,
                    format!("{name} cannot be changed"),
                ));
            }
            Rule::Free => value,
            Rule::Only(spellings) if spellings.contains(&plain.as_str()) => first,
            Rule::Only(_) => return Err(refusal(&format!("it is always '{first}'"))),
            Rule::Switch => match parse_boolean(plain.as_bytes(), true) {
                _ if plain == "on" || plain == "off" => &plain,
                Some(is_on) => {
                    if is_on {
                        "on"
                    } else {
                        "off"
                    }
                }
                None => return Err(refusal("write on or off")),
            },
            Rule::Zone => match Clock::now().in_zone(&zone(value)) {
                Ok(clock) if zone(value) == value => &clock.zone_name(),
                Ok(_) => value,
                Err(_) => return Err(refusal("write a zone such as 'UTC' or 'Europe/Oslo'")),
            },
            Rule::Timeout if duration(value).is_some() => value,
            Rule::Timeout => return Err(refusal("write milliseconds, or a time such as '30s'")),
        };
        Rc::make_mut(&mut self.0).insert(name.into(), value.into());
        Ok(())
    }

    /// Gives `name` the value that it has in `first`.
    pub fn reset(&mut self, name: &str, first: &Settings) -> Result<()> {
        let value =
            first.get(name).or_else(|unknown| self.get(name).map(|_| "").map_err(|_| unknown))?;
        Rc::make_mut(&mut self.0).insert(name.into(), value.into());
        Ok(())
    }

    /// Each one that differs from the `earlier` settings.
    pub fn changes<'a>(
        &'a self,
        earlier: &'a Settings,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let changed = self.0.iter().filter(|(name, value)| earlier.0.get(*name) != Some(value));
        let removed = earlier.0.keys().filter(|name| !self.0.contains_key(*name));
        changed.map(|it| (it.0.as_str(), it.1.as_str())).chain(removed.map(|it| (it.as_str(), "")))
    }

    pub fn is_copy_of(&self, other: &Settings) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

fn unknown(name: &str) -> Failure {
    Failure::new(failure::UNKNOWN_SETTING, format!("there is no setting {}", excerpt(name)))
}

/// bitsift's name for a zone. To Postgres a number is hours east, but `UTC+2` and `+02:00` are west.
pub(super) fn zone(name: &str) -> String {
    let has_utc =
        name.get(..3).is_some_and(|it| ["utc", "gmt"].contains(&it.to_lowercase().as_str()));
    match (name.parse::<f64>(), name.split_at_checked(if has_utc { 3 } else { 0 })) {
        (Ok(hours), _) if hours.is_finite() => {
            let (sign, minutes) =
                (if hours < 0.0 { '-' } else { '+' }, (hours.abs() * 60.0).round() as u32);
            format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        }
        (_, Some((_, offset))) if let Some(west) = offset.strip_prefix('+') => {
            format!("UTC-{west}")
        }
        (_, Some((_, offset))) if let Some(east) = offset.strip_prefix('-') => {
            format!("UTC+{east}")
        }
        _ => name.into(),
    }
}

/// A time such as `500` (milliseconds) or `2 min`.
pub(super) fn duration(value: &str) -> Option<Duration> {
    let (count, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let seconds = match unit.trim() {
        "us" => 1e-6,
        "" | "ms" => 1e-3,
        "s" => 1.0,
        "min" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(count.trim().parse::<f64>().ok()? * seconds).ok()
}

/// The settings in a client's first message, among them those of `options`, as in `-c TimeZone=UTC`.
pub(super) fn at_startup(parameters: &BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    let options = parameters.get("options").map_or(String::new(), |it| it.replace("\\ ", "\0"));
    let option = |word: &str| {
        let setting =
            word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word).split_once('=');
        let (name, value) =
            setting.ok_or_else(|| Failure::unsupported(format!("the option {}", excerpt(word))))?;
        Ok((name.replace('-', "_").to_lowercase(), value.replace('\0', " ")))
    };
    let others =
        parameters.iter().filter(|it| !["user", "database", "options"].contains(&it.0.as_str()));
    let others = others.map(|(name, value)| Ok((name.to_lowercase(), value.clone())));
    options.split_whitespace().filter(|&it| it != "-c").map(option).chain(others).collect()
}
