//! The rows of the system tables.

use bitsift_value::{DataType, Datum, Error, Field, Result, nesting};

use super::objects::PROCEDURES;
use super::spelling::RESERVED;
use super::types::{BASE_TYPES, base_type, sizes};
use super::{Class, PostgresType, Schema, System, SystemTable};
use crate::TableName;

/// The values that are not their columns' usual ones. Each table takes those that it has a column for.
pub(crate) type Row = Vec<(&'static str, Datum)>;

fn text(text: &str) -> Datum {
    Datum::Text(text.into())
}

fn key(number: impl Into<i128>) -> Datum {
    Datum::Key(number.into())
}

impl System<'_> {
    /// The columns of a table, which reads it if it is a data file.
    pub fn fields(&self, class: &Class) -> Result<Vec<Field>> {
        if let Some(table) = SystemTable::named(class.schema, &class.name) {
            return Ok(table.fields());
        }
        let found = self.catalog.table(&TableName::Plain(class.name.clone()), &[])?;
        Ok(found.table.fields.iter().filter(|it| !nesting::is_field(&it.name)).cloned().collect())
    }
}

/// Whether an error is one table's own, so that the others can still be listed.
pub(crate) fn is_of_one_table(error: &Error) -> bool {
    !matches!(error, Error::Interrupted | Error::Memory(_))
}

pub(super) fn only(_: &System) -> Result<Vec<Row>> {
    Ok(vec![Row::new()])
}

pub(super) fn classes(system: &System) -> Result<Vec<Row>> {
    let row = |it: &Class| {
        vec![
            ("oid", key(it.oid)),
            ("relname", text(&it.name)),
            ("relnamespace", key(it.schema as u32)),
        ]
    };
    Ok(system.classes()?.iter().map(row).collect())
}

pub(super) fn tables(system: &System) -> Result<Vec<Row>> {
    let (database, user) = (system.database(), system.user());
    let row = |it: &Class| {
        vec![
            ("table_catalog", text(&database)),
            ("table_name", text(&it.name)),
            ("table_type", text("BASE TABLE")),
            ("tablename", text(&it.name)),
            ("tableowner", text(&user)),
        ]
    };
    Ok(system.classes()?.iter().filter(|it| it.schema == Schema::Public).map(row).collect())
}

pub(super) fn namespaces(system: &System) -> Result<Vec<Row>> {
    let row = |it: Schema| {
        vec![
            ("oid", key(it as u32)),
            ("nspname", text(it.name())),
            ("catalog_name", text(&system.database())),
            ("schema_name", text(it.name())),
            ("schema_owner", text(&system.user())),
        ]
    };
    Ok(Schema::ALL.map(row).into())
}

pub(super) fn database(system: &System) -> Result<Vec<Row>> {
    Ok(vec![vec![("datname", text(&system.database()))]])
}

pub(super) fn role(system: &System) -> Result<Vec<Row>> {
    Ok(vec![vec![("rolname", text(&system.user())), ("usename", text(&system.user()))]])
}

pub(super) fn settings(system: &System) -> Result<Vec<Row>> {
    let row =
        |(name, value): (&String, &String)| vec![("name", text(name)), ("setting", text(value))];
    Ok(system.settings().iter().map(row).collect())
}

pub(super) fn keywords(_: &System) -> Result<Vec<Row>> {
    Ok(RESERVED.split(' ').map(|it| vec![("word", text(it))]).collect())
}

pub(super) fn procedures(_: &System) -> Result<Vec<Row>> {
    Ok(PROCEDURES.map(|(oid, name)| vec![("oid", key(oid)), ("proname", text(name))]).into())
}

/// That of `pg_collation`'s one row, for the types that are text.
fn collation(oid: u32) -> Datum {
    key(if base_type(oid).is_some_and(|it| it.category == "S") { 100 } else { 0 })
}

fn is_by_value(size: i16) -> Datum {
    key((1..=8).contains(&size))
}

fn storage(oid: u32, size: i16) -> Datum {
    text(match (oid, size) {
        (1700, _) => "m",
        (_, -1) => "x",
        _ => "p",
    })
}

pub(super) fn types(_: &System) -> Result<Vec<Row>> {
    let rows = BASE_TYPES.iter().flat_map(|it| {
        let base = vec![
            ("oid", key(it.oid)),
            ("typname", text(it.name)),
            ("typlen", key(it.size)),
            ("typbyval", is_by_value(it.size)),
            ("typcategory", text(it.category)),
            ("typarray", key(it.array_oid)),
            ("typstorage", storage(it.oid, it.size)),
            ("typcollation", collation(it.oid)),
        ];
        let array = vec![
            ("oid", key(it.array_oid)),
            ("typname", text(it.array_name)),
            ("typelem", key(it.oid)),
            ("typinput", key(PROCEDURES[0].0)),
            ("typreceive", key(PROCEDURES[1].0)),
            ("typcollation", collation(it.oid)),
        ];
        [base, array]
    });
    Ok(rows.collect())
}

pub(super) fn attribute(_: &str, class: &Class, at: usize, field: &Field) -> Row {
    let PostgresType { oid, size, modifier, array_oid, .. } = PostgresType::of(field.data_type);
    vec![
        ("attrelid", key(class.oid)),
        ("attname", text(&field.name)),
        ("atttypid", key(oid)),
        ("attlen", key(size)),
        ("attnum", key(at as i64 + 1)),
        ("atttypmod", key(modifier)),
        ("attndims", key(array_oid == 0)),
        ("attbyval", is_by_value(size)),
        ("attstorage", storage(oid, size)),
        ("attcollation", collation(oid)),
    ]
}

pub(super) fn column(database: &str, class: &Class, at: usize, field: &Field) -> Row {
    let PostgresType { oid, name, modifier, .. } = PostgresType::of(field.data_type);
    let base = base_type(oid).filter(|it| it.oid == oid);
    let mut row = vec![
        ("table_catalog", text(database)),
        ("table_name", text(&class.name)),
        ("column_name", text(&field.name)),
        ("ordinal_position", key(at as i64 + 1)),
        ("data_type", text(base.map_or("ARRAY", |it| it.sql_name))),
        ("udt_catalog", text(database)),
        ("udt_name", text(name)),
    ];
    let number = |precision: i32, radix: i32, scale: Option<i32>| {
        vec![
            ("numeric_precision", key(precision)),
            ("numeric_precision_radix", key(radix)),
            ("numeric_scale", scale.map_or(Datum::Null, key)),
        ]
    };
    row.extend(match field.data_type {
        DataType::BigInt => number(64, 2, Some(0)),
        DataType::Real => number(24, 2, None),
        DataType::Double => number(53, 2, None),
        DataType::UBigInt | DataType::Decimal { .. } => {
            let (precision, scale) = sizes(modifier);
            number(precision, 10, Some(scale))
        }
        DataType::Date => vec![("datetime_precision", key(0))],
        DataType::Timestamp | DataType::TimestampTz => vec![("datetime_precision", key(6))],
        _ => Vec::new(),
    });
    row
}
