//! Parquet, as the `parquet` crate writes it.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use bitsift_table::Builder;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use crate::{assert_mentions, build_with, index, rows, types};

fn parquet(columns: Vec<ArrayRef>) -> Vec<u8> {
    named_parquet(columns.into_iter().enumerate().map(|(at, column)| (format!("c{at}"), column)))
}

pub fn named_parquet(columns: impl Iterator<Item = (String, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(70_000)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn every_type() -> Vec<u8> {
    let wide = Decimal128Array::from(vec![Some(1 - 10i128.pow(38)), None]);
    parquet(vec![
        Arc::new(BooleanArray::from(vec![Some(true), None])),
        Arc::new(Int8Array::from(vec![Some(-128), None])),
        Arc::new(UInt64Array::from(vec![Some(u64::MAX), None])),
        Arc::new(wide.with_precision_and_scale(38, 36).unwrap()),
        Arc::new(Float32Array::from(vec![Some(0.1), None])),
        Arc::new(Float64Array::from(vec![Some(-0.0), None])),
        Arc::new(DictionaryArray::<Int32Type>::from_iter([Some("NA"), None])),
        Arc::new(Date32Array::from(vec![Some(-1), None])),
        Arc::new(TimestampNanosecondArray::from(vec![Some(-1), None])),
        Arc::new(
            TimestampMillisecondArray::from(vec![Some(253_402_300_799_000), None])
                .with_timezone("UTC"),
        ),
        Arc::new(Time64MicrosecondArray::from(vec![Some(3_600_000_001), None])),
        Arc::new(BinaryArray::from(vec![Some(&b"a\xff"[..]), None])),
    ])
}

#[test]
fn types_and_values_carry_over() {
    let index = index(every_type());
    let expected = "boolean bigint ubigint decimal(38,36) real double text date timestamp timestamptz text text";
    assert_eq!(types(&index).join(" "), expected);
    let first = format!(
        "true|-128|18446744073709551615|-99.{}|0.1|-0.0|NA|1969-12-31|1969-12-31 23:59:59.999999999|\
         9999-12-31 23:59:59+00|01:00:00.000001|a\\xFF",
        "9".repeat(36)
    );
    assert_eq!(rows(&index, "FROM t"), [first, ["NULL"; 12].join("|")]);
    assert_eq!(index.count("c4 = 0.1 AND c5 = 0").unwrap(), 1);
}

#[test]
fn row_groups_keep_their_order_and_prices_stay_small() {
    let prices = Float64Array::from_iter_values(
        (0..200_000).map(|row| f64::from(row * 7919 % 1000) / 100.0),
    );
    let index =
        index(parquet(vec![Arc::new(Int32Array::from_iter_values(0..200_000)), Arc::new(prices)]));
    assert_eq!(
        rows(&index, "SELECT * FROM t LIMIT 2 OFFSET 139999"),
        ["139999|0.81", "140000|0.0"]
    );
    assert_eq!(rows(&index, "SELECT sum(c1) FROM t"), ["999000.0"]);
    assert!(index.info().unwrap().columns[1].bytes < 4 * 200_000);
}

#[test]
fn endless_dates_stay_endless() {
    let days = Date32Array::from(vec![i32::MAX, 0]);
    let index = index(parquet(vec![
        Arc::new(days),
        Arc::new(TimestampMicrosecondArray::from(vec![-i64::MAX, 0])),
    ]));
    assert_eq!(
        rows(&index, "FROM t WHERE c0 = 'infinity' AND c1 = '-infinity'"),
        ["infinity|-infinity"]
    );
}

#[test]
fn a_type_can_be_set() {
    let file = parquet(vec![Arc::new(StringArray::from(vec!["1.5", "NA", "2.25"]))]);
    let read_as = |name: &str| {
        let mut builder = Builder::default();
        builder.read.types.push(("c0".into(), name.parse().unwrap()));
        build_with(&builder, &file)
    };
    assert_eq!(rows(&read_as("decimal(4,2)").unwrap().index, "FROM t"), ["1.50", "NULL", "2.25"]);
    assert_mentions(read_as("decimal(4,1)").unwrap_err(), &["2.25", "row 3"]);
}

#[test]
fn lists_are_lists_and_other_nested_columns_are_json() {
    let list: ArrayRef = Arc::new(ListArray::from_iter_primitive::<types::Int32Type, _, _>([
        Some(vec![Some(1), None]),
        None,
    ]));
    let name: ArrayRef = Arc::new(StringArray::from(vec!["a\"b", ""]));
    let record = StructArray::try_from(vec![("name", name), ("list", list.clone())]).unwrap();
    let index = index(parquet(vec![list, Arc::new(record)]));
    assert_eq!(types(&index), ["bigint[]", "text"]);
    assert_eq!(
        rows(&index, "FROM t"),
        [r#"[1, NULL]|{"name":"a\"b","list":[1,null]}"#, r#"NULL|{"name":"","list":null}"#]
    );
}

#[test]
fn damaged_files_never_panic() {
    let sound = every_type();
    let mut refused = 0;
    for at in (5..sound.len()).step_by(3) {
        let mut damaged = sound.clone();
        damaged[at] ^= 1 << (at % 8);
        match build_with(&Builder::default(), damaged) {
            Ok(built) => assert_eq!(rows(&built.index, "FROM t").len() as u64, built.index.rows()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100);
    assert_mentions(
        build_with(&Builder::default(), &sound[..sound.len() - 1]).unwrap_err(),
        &["Parquet"],
    );
}

#[test]
fn durations_that_are_stored_as_times_keep_their_sign_and_size() {
    let hour = 3_600_000_000;
    let micros = vec![-hour, -1, 36 * hour + 1_500_000, 2_000_000 * hour, i64::MIN];
    let index = index(parquet(vec![Arc::new(Time64MicrosecondArray::from(micros))]));
    assert_eq!(
        rows(&index, "FROM t"),
        ["-01:00:00", "-00:00:00.000001", "36:00:01.5", "2000000:00:00", "NULL"]
    );
}

#[test]
fn each_column_of_times_is_written_in_its_own_unit() {
    let (fine, far) = ("2025-01-01 00:00:00.000000001", "9999-12-31 00:00:00");
    let table = index(format!("fine,far,both\n{fine},{far},{fine}\n,{far},{far}\n"));
    for query in [
        "SELECT fine, far, far - fine IS NULL FROM t",
        "SELECT far, max(fine), min(far) FROM t GROUP BY far",
        "SELECT t.both FROM t WHERE fine IS NULL",
        &format!("SELECT TIMESTAMP '{fine}', far FROM t"),
    ] {
        let mut file = Vec::new();
        table.query(query).unwrap().write_parquet(&mut file).unwrap().unwrap();
        assert_eq!(rows(&index(file), "FROM t"), rows(&table, query), "{query}");
    }
    let neither = table.query("SELECT t.both FROM t").unwrap().write_parquet(&mut Vec::new());
    assert_mentions(neither.unwrap_err(), &["9999-12-31", "CAST"]);
}
