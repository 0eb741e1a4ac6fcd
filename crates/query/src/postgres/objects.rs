//! The things that have an oid, and the way from each name to its oid and back.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use bitsift_value::{DataType, Error, Fault, Result, excerpt, fold_case};
use foldhash::{HashMap, HashSet};

use super::spelling::{parse_ident, quote_ident};
use super::tables::SYSTEM_TABLES;
use super::types::BASE_TYPES;
use crate::Catalog;
use crate::expr::cast::cast;
use crate::expr::{Expr, RowFunction};

/// The one role, which owns everything.
pub(super) const ROLE: u32 = 10;
/// The functions that clients tell an array's type by.
pub(super) const PROCEDURES: [(u32, &str); 2] = [(750, "array_in"), (2400, "array_recv")];
/// PostgreSQL's first oid that is not built in.
const FIRST_USER_OID: u32 = 16_384;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Schema {
    Catalog = 11,
    Public = 2200,
    Information = 13_000,
}

impl Schema {
    pub const ALL: [Schema; 3] = [Schema::Catalog, Schema::Public, Schema::Information];

    pub fn name(self) -> &'static str {
        match self {
            Schema::Catalog => "pg_catalog",
            Schema::Public => "public",
            Schema::Information => "information_schema",
        }
    }

    pub fn named(name: &str) -> Option<Schema> {
        Schema::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }
}

/// A row of `pg_class`.
pub(crate) struct Class {
    pub oid: u32,
    pub schema: Schema,
    pub name: String,
    /// Whether its name alone finds it.
    pub is_visible: bool,
}

/// A type such as `regclass`: an oid that is written and shown as a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OidAlias {
    Class,
    Type,
    Namespace,
    Role,
    Proc,
}

impl OidAlias {
    /// `name` is in lower case.
    pub fn named(name: &str) -> Option<OidAlias> {
        Some(match name.strip_prefix("reg")? {
            "class" => OidAlias::Class,
            "type" => OidAlias::Type,
            "namespace" => OidAlias::Namespace,
            "role" => OidAlias::Role,
            "proc" => OidAlias::Proc,
            _ => return None,
        })
    }

    fn noun(self) -> &'static str {
        match self {
            OidAlias::Class => "table",
            OidAlias::Type => "type",
            OidAlias::Namespace => "schema",
            OidAlias::Role => "role",
            OidAlias::Proc => "function",
        }
    }
}

/// The database as one statement's system tables and functions see it.
pub(crate) struct System<'a> {
    pub catalog: &'a dyn Catalog,
    /// Whether the statement is only described, so that a name may be a stand-in for a parameter.
    is_described: bool,
    classes: OnceCell<Vec<Class>>,
}

impl<'a> System<'a> {
    pub fn new(catalog: &'a dyn Catalog, is_described: bool) -> Self {
        System { catalog, is_described, classes: OnceCell::new() }
    }

    /// The user's tables, and then the system's. No table is opened for this.
    pub fn classes(&self) -> Result<&[Class]> {
        if let Some(classes) = self.classes.get() {
            return Ok(classes);
        }
        let (mut classes, mut oids, mut names) = (vec![], HashSet::default(), HashSet::default());
        for name in self.catalog.table_names()? {
            // It comes from the name alone, so that it outlasts other tables. Java reads it as signed.
            let hash = foldhash::quality::FixedState::default().hash_one(fold_case(&name));
            let mut oid = FIRST_USER_OID + (hash % 2_000_000_000) as u32;
            while !oids.insert(oid) {
                oid += 1;
            }
            names.insert(fold_case(&name));
            classes.push(Class { oid, schema: Schema::Public, name, is_visible: true });
        }
        classes.extend(SYSTEM_TABLES.iter().map(|it| Class {
            oid: it.oid,
            schema: it.schema,
            name: it.name.into(),
            is_visible: it.schema == Schema::Catalog && !names.contains(it.name),
        }));
        Ok(self.classes.get_or_init(|| classes))
    }

    /// Each oid of a kind, with its name as PostgreSQL shows it.
    pub(super) fn names(&self, alias: OidAlias) -> Result<Vec<(u32, String)>> {
        let class = |it: &Class| match it.is_visible {
            true => (it.oid, quote_ident(&it.name)),
            false => (it.oid, format!("{}.{}", it.schema.name(), it.name)),
        };
        Ok(match alias {
            OidAlias::Class => self.classes()?.iter().map(class).collect(),
            OidAlias::Type => BASE_TYPES
                .iter()
                .flat_map(|it| {
                    [(it.oid, it.sql_name.into()), (it.array_oid, format!("{}[]", it.sql_name))]
                })
                .collect(),
            OidAlias::Namespace => Schema::ALL.map(|it| (it as u32, it.name().into())).into(),
            OidAlias::Role => vec![(ROLE, quote_ident(&self.user()))],
            OidAlias::Proc => PROCEDURES.map(|(oid, name)| (oid, name.into())).into(),
        })
    }

    /// The name of each `oid`, or its digits if nothing has it.
    pub fn name_of(&self, alias: OidAlias, oid: Expr) -> Result<Expr> {
        let names = self.names(alias)?.into_iter().chain([(0, "-".into())]);
        let names: HashMap<i128, String> = names.map(|(oid, name)| (oid.into(), name)).collect();
        let name = RowFunction::spelled(format!("name of {}", alias.noun()), move |it, output| {
            let oid = it[0].key();
            output.extend(names.get(&oid).cloned().unwrap_or_else(|| oid.to_string()).bytes())
        });
        name.of(DataType::Text, vec![oid])
    }

    /// The oid that `value` is or names. If `lenient`, an unknown name gives NULL.
    pub fn oid_of(&self, alias: OidAlias, value: Expr, lenient: bool) -> Result<Expr> {
        if value.data_type != DataType::Text {
            return cast(value, DataType::BigInt);
        }
        let (find, lenient) = (self.finder(alias)?, lenient || self.is_described);
        let name = format!("{}oid of {}", if lenient { "try " } else { "" }, alias.noun());
        let oid = RowFunction::keyed(name, move |it| {
            let name = it[0].text();
            match name.parse().ok().or_else(|| find(name)) {
                None if !lenient => {
                    let error =
                        Error::query(format!("there is no {} {}", alias.noun(), excerpt(name)));
                    Err(if alias == OidAlias::Class {
                        error.because(Fault::UnknownTable)
                    } else {
                        error
                    })
                }
                oid => Ok(oid.map(i128::from)),
            }
        });
        let is_constant = value.as_constant().is_some();
        let oid = oid.of(DataType::BigInt, vec![value])?;
        if is_constant { oid.folded() } else { Ok(oid) }
    }

    fn finder(&self, alias: OidAlias) -> Result<Arc<Finder>> {
        let key = |parts: &[&str]| Vec::from_iter(parts.iter().map(|it| fold_case(it)));
        let mut oids: HashMap<Vec<String>, u32> = HashMap::default();
        match alias {
            OidAlias::Type => return Ok(Arc::new(super::types::oid_named)),
            OidAlias::Class => {
                for Class { oid, schema, name, is_visible } in self.classes()? {
                    oids.insert(key(&[schema.name(), name]), *oid);
                    oids.extend(is_visible.then(|| (key(&[name]), *oid)));
                }
            }
            OidAlias::Role => oids.extend([(key(&[&self.user()]), ROLE)]),
            OidAlias::Namespace => {
                oids.extend(Schema::ALL.map(|it| (key(&[it.name()]), it as u32)))
            }
            OidAlias::Proc => {
                for (oid, name) in PROCEDURES {
                    oids.extend([(key(&[name]), oid), (key(&["pg_catalog", name]), oid)]);
                }
            }
        }
        Ok(Arc::new(move |name| {
            oids.get(&Vec::from_iter(parse_ident(name)?.iter().map(|it| fold_case(it)))).copied()
        }))
    }
}

type Finder = dyn Fn(&str) -> Option<u32> + Send + Sync;
