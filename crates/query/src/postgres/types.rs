//! PostgreSQL's types, and which of them stands for each of ours.

use bitsift_value::DataType;

/// A row of `pg_type` that is no array.
pub(crate) struct BaseType {
    pub oid: u32,
    pub name: &'static str,
    /// As `format_type` spells it.
    pub sql_name: &'static str,
    pub size: i16,
    pub category: &'static str,
    pub array_oid: u32,
    pub array_name: &'static str,
}

macro_rules! base_types {
    ($($oid:literal $name:literal $sql_name:literal $size:literal $category:literal $array_oid:literal,)*) => {
        [$(BaseType {
            oid: $oid,
            name: $name,
            sql_name: $sql_name,
            size: $size,
            category: $category,
            array_oid: $array_oid,
            array_name: concat!("_", $name),
        }),*]
    };
}

/// Ours, and those that clients ask about or give to parameters.
pub(crate) static BASE_TYPES: [BaseType; 20] = base_types![
    16 "bool" "boolean" 1 "B" 1000,
    17 "bytea" "bytea" -1 "U" 1001,
    18 "char" "\"char\"" 1 "Z" 1002,
    19 "name" "name" 64 "S" 1003,
    20 "int8" "bigint" 8 "N" 1016,
    21 "int2" "smallint" 2 "N" 1005,
    23 "int4" "integer" 4 "N" 1007,
    25 "text" "text" -1 "S" 1009,
    26 "oid" "oid" 4 "N" 1028,
    114 "json" "json" -1 "U" 199,
    700 "float4" "real" 4 "N" 1021,
    701 "float8" "double precision" 8 "N" 1022,
    1042 "bpchar" "character" -1 "S" 1014,
    1043 "varchar" "character varying" -1 "S" 1015,
    1082 "date" "date" 4 "D" 1182,
    1083 "time" "time without time zone" 8 "D" 1183,
    1114 "timestamp" "timestamp without time zone" 8 "D" 1115,
    1184 "timestamptz" "timestamp with time zone" 8 "D" 1185,
    1186 "interval" "interval" 16 "T" 1187,
    1700 "numeric" "numeric" -1 "N" 1231,
];

/// The type that PostgreSQL's clients are told that a column has.
///
/// ```
/// use bitsift_query::PostgresType;
/// use bitsift_value::DataType;
///
/// let day = PostgresType::of(DataType::Date);
/// assert_eq!((day.oid, day.name, day.size), (1082, "date", 4));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PostgresType {
    /// Its row in `pg_type`.
    pub oid: u32,
    /// Its name there, such as `int8`, or `_int8` for an array.
    pub name: &'static str,
    /// The bytes of a value, or -1 if that varies.
    pub size: i16,
    /// A `numeric`'s precision and scale as PostgreSQL packs them, or -1.
    pub modifier: i32,
    /// The type of its arrays, or 0 if it is one.
    pub array_oid: u32,
}

impl PostgresType {
    /// The one for `data_type`. A `ubigint` is a `numeric(20,0)`, and a list is an array.
    pub fn of(data_type: DataType) -> PostgresType {
        let packed = |precision: u8, scale: u8| (i32::from(precision) << 16 | i32::from(scale)) + 4;
        let (oid, modifier) = match data_type.element().unwrap_or(data_type) {
            DataType::Boolean => (16, -1),
            DataType::BigInt => (20, -1),
            DataType::UBigInt => (1700, packed(20, 0)),
            DataType::Decimal { precision, scale } => (1700, packed(precision, scale)),
            DataType::Real => (700, -1),
            DataType::Double => (701, -1),
            DataType::Text | DataType::List(_) => (25, -1),
            DataType::Date => (1082, -1),
            DataType::Timestamp => (1114, -1),
            DataType::TimestampTz => (1184, -1),
            DataType::Interval => (1186, -1),
        };
        let base = base_type(oid).expect("each of those is listed");
        let BaseType { name, size, array_oid, array_name, .. } = *base;
        match data_type {
            DataType::List(_) => {
                PostgresType { oid: array_oid, name: array_name, size: -1, modifier, array_oid: 0 }
            }
            _ => PostgresType { oid, name, size, modifier, array_oid },
        }
    }
}

/// The type that has this oid, or whose arrays have it.
pub(super) fn base_type(oid: u32) -> Option<&'static BaseType> {
    BASE_TYPES.iter().find(|it| it.oid == oid || it.array_oid == oid)
}

/// The precision and the scale in a `numeric`'s modifier.
pub(super) fn sizes(modifier: i32) -> (i32, i32) {
    ((modifier - 4) >> 16, (modifier - 4) & 0xffff)
}

/// As `format_type` spells it.
pub(super) fn format(oid: i128, modifier: i32) -> String {
    let Some(base) = u32::try_from(oid).ok().and_then(base_type) else {
        return if oid == 0 { "-" } else { "???" }.into();
    };
    let sizes = match (base.name, modifier) {
        ("numeric", 4..) => format!("({},{})", sizes(modifier).0, sizes(modifier).1),
        ("varchar" | "bpchar", 4..) => format!("({})", modifier - 4),
        _ => String::new(),
    };
    [base.sql_name, &sizes, if oid == base.oid.into() { "" } else { "[]" }].concat()
}

/// The oid of a type as SQL spells it, such as `int8` or `numeric(5,2)[]`.
pub(super) fn oid_named(name: &str) -> Option<u32> {
    let name = name.trim().to_ascii_lowercase();
    let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    let (name, is_array) = name.strip_suffix("[]").map_or((name, false), |it| (it, true));
    let name = match name.split('(').next()?.trim() {
        "int" => "int4",
        "decimal" => "numeric",
        "float" => "float8",
        "char" => "bpchar",
        other => other.trim_matches('"'),
    };
    let base =
        BASE_TYPES.iter().find(|it| [it.name, it.sql_name, it.array_name].contains(&name))?;
    Some(if is_array || name == base.array_name { base.array_oid } else { base.oid })
}
