//! The functions that only PostgreSQL has, and that its clients call.

use bitsift_value::{Cell, DataType, Datum, Error, Result, Value, excerpt, sort_key};
use foldhash::HashMap;

use super::objects::ROLE;
use super::spelling::{parse_ident, pretty_size, quote_ident};
use super::{OidAlias, PostgresType, Schema, System, texts, time_patterns, types};
use crate::expr::cast::cast;
use crate::expr::{self, Call, Comparison, Expr, RowFunction, lists, logic};

const TEXT: DataType = DataType::Text;
const INTEGER: DataType = DataType::BigInt;
const BOOLEAN: DataType = DataType::Boolean;

type Bind = fn(&Call, &System) -> Result<Expr>;

/// How a call of the function `name`, in lower case, is bound.
pub(crate) fn function(name: &str) -> Option<Bind> {
    Some(match name {
        "version" => |call, system| {
            let own = format!("bitsift {}", env!("CARGO_PKG_VERSION"));
            let served =
                system.setting("server_version").map(|it| format!("PostgreSQL {it} ({own})"));
            fixed(call, Expr::text(&served.unwrap_or(own)))
        },
        "current_database" | "current_catalog" => {
            |call, it| fixed(call, Expr::text(&it.database()))
        }
        "current_user" | "current_role" | "session_user" | "user" => {
            |call, system| fixed(call, Expr::text(&system.user()))
        }
        "current_schema" => |call, _| fixed(call, Expr::text("public")),
        "current_schemas" => |call, _| {
            let list =
                |names: &[&str]| lists::list_of(names.iter().map(|it| Expr::text(it)).collect());
            let with_implicit = call.typed(&[BOOLEAN], 0)?.remove(0);
            logic::case(vec![(with_implicit, list(&["pg_catalog", "public"])?)], list(&["public"])?)
        },
        "current_setting" => current_setting,
        "set_config" => |_, _| {
            Err(Error::unsupported("set_config")
                .with_help("use SET; if asyncpg has sent this, pass and select arrays as text[]"))
        },
        "pg_backend_pid" => |call, system| {
            let pid = system.setting("pid").and_then(|it| it.parse().ok());
            fixed(call, Expr::integer(pid.unwrap_or(std::process::id().into())))
        },
        "pg_is_in_recovery" => |call, _| fixed(call, Expr::boolean(false)),
        // No lock can be taken, so there is none to give back.
        "pg_advisory_unlock_all" => |call, _| fixed(call, Expr::text("")),
        "pg_my_temp_schema" => |call, _| fixed(call, Expr::integer(0)),
        "pg_encoding_to_char" => |call, _| {
            looked_up(call, [(6, Datum::Text("UTF8".into()))], TEXT, first(call, &[INTEGER])?)
        },
        "pg_get_userbyid" => |call, system| {
            let user = Datum::Text(system.user().into());
            looked_up(call, [(ROLE, user)], TEXT, first(call, &[INTEGER])?)
        },
        "to_regclass" | "to_regtype" | "to_regnamespace" | "to_regrole" | "to_regproc" => {
            |call, system| {
                let alias = OidAlias::named(&call.name[3..]).expect("each has its type");
                system.oid_of(alias, first(call, &[TEXT])?, true)
            }
        }
        "pg_table_is_visible" => |call, system| {
            let classes = system.classes()?.iter();
            let answers = classes.map(|it| (it.oid, Datum::Key(it.is_visible.into())));
            looked_up(call, answers, BOOLEAN, first(call, &[INTEGER])?)
        },
        // All of those are in `pg_catalog`.
        "pg_type_is_visible" | "pg_function_is_visible" | "pg_collation_is_visible" => {
            |call, _| whatever(call, true, first(call, &[INTEGER])?)
        }
        "pg_relation_is_publishable" => |call, system| whatever(call, false, table(call, system)?),
        "pg_table_size" | "pg_relation_size" | "pg_total_relation_size" => |call, system| {
            let own = system.classes()?.iter().filter(|it| it.schema == Schema::Public);
            let sizes = own.filter_map(|it| {
                Some((it.oid, Datum::Key(system.catalog.table_bytes(&it.name)?.into())))
            });
            looked_up(call, sizes, INTEGER, table(call, system)?)
        },
        "pg_stat_get_numscans" => |call, _| first(call, &[INTEGER]).map(|_| Expr::integer(0)),
        "pg_database_size" => |call, system| {
            call.exactly::<1>("a database")?;
            let names = system.catalog.table_names()?;
            let bytes: u64 = names.iter().filter_map(|it| system.catalog.table_bytes(it)).sum();
            Ok(Expr::integer(bytes as i64))
        },
        "pg_tablespace_location" => |call, _| first(call, &[INTEGER]).map(|_| Expr::text("")),
        "pg_has_role" => |call, system| match &call.arguments[..] {
            [role, _] | [_, role, _] => {
                let role = system.oid_of(OidAlias::Role, role.clone(), true)?;
                logic::is_same(role, Expr::integer(ROLE.into()))
            }
            _ => Err(call.misuse("a role and a privilege")),
        },
        "pg_size_pretty" => |call, _| {
            let size = RowFunction::spelled(call.name, |it, output| {
                output.extend(pretty_size(it[0].key()).bytes())
            });
            size.of(TEXT, call.typed(&[INTEGER], 0)?)
        },
        "has_table_privilege"
        | "has_any_column_privilege"
        | "has_column_privilege"
        | "has_schema_privilege"
        | "has_database_privilege" => has_privilege,
        // There are no comments, and none of the objects that these describe.
        "obj_description"
        | "col_description"
        | "shobj_description"
        | "pg_get_constraintdef"
        | "pg_get_indexdef"
        | "pg_get_viewdef"
        | "pg_get_triggerdef"
        | "pg_get_ruledef"
        | "pg_get_partkeydef"
        | "pg_get_serial_sequence"
        | "pg_get_statisticsobjdef_columns"
        | "pg_get_function_result"
        | "pg_get_function_arguments" => |call, _| match call.arguments.len() {
            1..=3 => Ok(Expr::null(TEXT)),
            _ => Err(call.misuse("one to three values")),
        },
        // An expression would be stored as its text.
        "pg_get_expr" => |call, _| Ok(call.typed(&[TEXT, INTEGER, BOOLEAN], 1)?.remove(0)),
        "format_type" => |call, _| {
            let name = RowFunction::any(call.name, |it, output| {
                let modifier = if it[1] == Cell::Null { -1 } else { it[1].key() as i32 };
                output.extend(types::format(it[0].key(), modifier).bytes());
                Ok((it[0] != Cell::Null).then_some(0))
            });
            name.seeing_nulls().of(TEXT, call.typed(&[INTEGER, INTEGER], 0)?)
        },
        "pg_typeof" => |call, _| {
            let [value] = call.exactly("one value")?;
            let name = types::format(PostgresType::of(value.data_type).oid.into(), -1);
            let name =
                RowFunction::spelled(call.name, move |_, output| output.extend(name.bytes()));
            name.seeing_nulls().of(TEXT, vec![value])
        },
        "quote_ident" => |call, _| quoted_name(first(call, &[TEXT])?),
        "parse_ident" => |call, _| {
            let parts = RowFunction::any(call.name, |it, output| {
                let name = it[0].text();
                let parts = parse_ident(name)
                    .ok_or_else(|| Error::query(format!("'{}' is no name", excerpt(name))))?;
                parts
                    .iter()
                    .for_each(|it| sort_key::write_element(Cell::Text(it.as_bytes()), output));
                Ok(Some(0))
            });
            parts.of(texts(), call.typed(&[TEXT], 0)?)
        },
        "cardinality" => |call, _| expr::call("array_length", call.exactly::<1>("a list")?.into()),
        "array_lower" | "array_upper" => array_bound,
        "json_build_object" => json_object,
        "date_bin" => |call, _| {
            let own = Some(call.type_at(1)).filter(|it| it.is_timestamp());
            let own = own.unwrap_or(DataType::Timestamp);
            expr::call("time_bucket", call.typed(&[DataType::Interval, own, own], 0)?)
        },
        "to_char" => |call, _| time_patterns::write(call),
        "to_date" => |call, _| time_patterns::read(call, DataType::Date),
        _ => return None,
    })
}

/// The same for a call that has one of DuckDB's names, and arguments that only PostgreSQL's takes.
pub(crate) fn overload(call: &Call) -> Option<Bind> {
    match (call.name, call.arguments.len()) {
        ("format", 2..) if call.quoted(0).is_ok_and(has_percent_holes) => Some(format),
        ("to_timestamp", 2) => Some(|call, _| time_patterns::read(call, DataType::TimestampTz)),
        _ => None,
    }
}

/// Whether SQL calls `name` without brackets.
pub(crate) fn is_keyword_function(name: &str) -> bool {
    matches!(
        name,
        "current_user"
            | "current_role"
            | "session_user"
            | "user"
            | "current_schema"
            | "current_catalog"
    )
}

fn fixed(call: &Call, value: Expr) -> Result<Expr> {
    call.exactly::<0>("nothing").map(|[]| value)
}

fn first(call: &Call, types: &[DataType]) -> Result<Expr> {
    Ok(call.typed(types, 0)?.remove(0))
}

/// The one argument, which is a table's name or oid.
fn table(call: &Call, system: &System) -> Result<Expr> {
    let [table] = call.exactly("a table")?;
    system.oid_of(OidAlias::Class, table, false)
}

/// `answer` for any `oid` but NULL.
fn whatever(call: &Call, answer: bool, oid: Expr) -> Result<Expr> {
    RowFunction::keyed(call.name, move |_| Ok(Some(answer.into()))).of(BOOLEAN, vec![oid])
}

/// The answer for `oid`, or NULL if it has none.
fn looked_up(
    call: &Call,
    answers: impl IntoIterator<Item = (u32, Datum)>,
    data_type: DataType,
    oid: Expr,
) -> Result<Expr> {
    let answers: HashMap<i128, Datum> = answers.into_iter().map(|it| (it.0.into(), it.1)).collect();
    let find = RowFunction::any(call.name, move |it, output| {
        RowFunction::result(answers.get(&it[0].key()).map_or(Cell::Null, Datum::cell), output)
    });
    find.of(data_type, vec![oid])
}

fn current_setting(call: &Call, system: &System) -> Result<Expr> {
    let settings = system.settings();
    let find = RowFunction::any(call.name, move |it, output| {
        match settings.get(&it[0].text().to_ascii_lowercase()) {
            Some(value) => RowFunction::result(Cell::Text(value.as_bytes()), output),
            None if it.get(1) == Some(&Cell::Key(1)) => Ok(None),
            None => Err(Error::query(format!("there is no setting {}", excerpt(it[0].text())))),
        }
    });
    find.of(TEXT, call.typed(&[TEXT, BOOLEAN], 1)?)
}

/// Everyone may read everything, and change rows unless the session only reads.
fn has_privilege(call: &Call, system: &System) -> Result<Expr> {
    let [_, .., wanted] = &call.arguments[..] else {
        return Err(call.misuse("an object and a privilege"));
    };
    let may_write = system.setting("default_transaction_read_only").as_deref() != Some("on");
    let is_granted = move |privilege: &str| match &*privilege.trim().to_ascii_lowercase() {
        "select" | "usage" | "connect" => true,
        "insert" | "update" | "delete" => may_write,
        _ => false,
    };
    let test = RowFunction::keyed(call.name, move |it| {
        Ok(Some(it[0].text().split(',').any(is_granted).into()))
    });
    test.of(BOOLEAN, vec![cast(wanted.clone(), TEXT)?])
}

/// An empty array has no bounds, and a list has only the dimension 1.
fn array_bound(call: &Call, _: &System) -> Result<Expr> {
    let [list, dimension] = call.exactly("a list and a dimension")?;
    let length = expr::call("array_length", vec![list])?;
    let has_bounds = logic::all(vec![
        logic::compare(length.clone(), Comparison::Greater, Expr::integer(0))?,
        logic::compare(dimension, Comparison::Equal, Expr::integer(1))?,
    ])?;
    let bound = if call.name == "array_lower" { Expr::integer(1) } else { length };
    logic::case(vec![(has_bounds, bound)], Expr::null(INTEGER))
}

fn json_object(call: &Call, _: &System) -> Result<Expr> {
    if !call.arguments.len().is_multiple_of(2) {
        return Err(call.misuse("keys and values in turns"));
    }
    let types: Vec<DataType> = call.arguments.iter().map(|it| it.data_type).collect();
    let object = RowFunction::any(call.name, move |cells, output| {
        let mut json = String::from("{");
        for (at, (pair, types)) in cells.chunks(2).zip(types.chunks(2)).enumerate() {
            if pair[0] == Cell::Null {
                return Err(Error::query("a key of json_build_object is NULL"));
            }
            json += if at > 0 { ", " } else { "" };
            Value::Text(&Value::of_cell(pair[0], types[0]).to_string()).write_json(&mut json);
            json += " : ";
            Value::of_cell(pair[1], types[1]).write_json(&mut json);
        }
        output.extend(json.bytes().chain(*b"}"));
        Ok(Some(0))
    });
    object.seeing_nulls().of(TEXT, call.arguments.clone())
}

fn has_percent_holes(template: &str) -> bool {
    !template.contains('{') && ["%s", "%I"].iter().any(|hole| template.contains(hole))
}

/// `%s` takes a value as it is, and `%I` as a name.
fn format(call: &Call, _: &System) -> Result<Expr> {
    let (mut parts, mut values, mut rest) =
        (Vec::new(), call.arguments[1..].iter(), call.quoted(0)?);
    while let Some((before, after)) = rest.split_once('%') {
        let mut value = || {
            cast(values.next().ok_or_else(|| call.misuse("a value for each hole"))?.clone(), TEXT)
        };
        let filling = match after.get(..1) {
            Some("%") => Expr::text("%"),
            Some("s") => value()?,
            Some("I") => quoted_name(value()?)?,
            _ => return Err(Error::unsupported(format!("the hole %{} of format", excerpt(after)))),
        };
        parts.extend([Expr::text(before), filling]);
        rest = &after[1..];
    }
    parts.push(Expr::text(rest));
    expr::call("concat", parts)
}

fn quoted_name(name: Expr) -> Result<Expr> {
    let quoted = RowFunction::spelled("quote_ident", |it, output| {
        output.extend(quote_ident(it[0].text()).bytes())
    });
    quoted.of(TEXT, vec![name])
}
