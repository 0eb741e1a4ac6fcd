//! Statements that run together answer as each does alone.

use bitsift_table::{Answer, Database, Result};

use super::{assert_mentions, index};

fn printed(answer: Result<Answer>) -> String {
    let rows = |answer: Answer| -> Result<String> {
        let mut text = format!("{:?}", answer.notices());
        for batch in answer {
            let batch = batch?;
            (0..batch.rows())
                .flat_map(|row| batch.row(row))
                .for_each(|it| text += &format!(" {it}"));
        }
        Ok(text)
    };
    answer.and_then(rows).unwrap_or_else(|error| error.to_string())
}

#[test]
fn shared_filters_change_no_answer() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut row = |_| {
        let kind = random.choice(["a", "b", "c", ""]).unwrap();
        format!("{kind},{},{}\n", random.u32(..1000), random.u32(..50))
    };
    let database = Database::from(index(format!(
        "kind,x,y\n{}",
        String::from_iter((0..70_000).map(&mut row))
    )));
    for filter in ["x < 500", "x = 7 AND y > 3", "x % 7 = 0", "kind = 'A' AND y < 9", "x < 0"] {
        let statements = [
            format!("SELECT count(*), count(kind) FROM t WHERE {filter}"),
            format!("SELECT kind, sum(y) FROM t WHERE {filter} AND kind IS NOT NULL GROUP BY 1"),
            "SELECT nothing FROM t".into(),
            format!("SELECT width_bucket(y, [10, 20]), count(*) FROM t WHERE {filter} GROUP BY 1"),
            format!("SELECT count(*) FROM t WHERE {filter} AND y = 5"),
            format!("FROM t WHERE {filter} ORDER BY y DESC LIMIT 5"),
            format!("FROM t WHERE {filter} LIMIT 5 OFFSET 20"),
        ];
        let statements = Vec::from_iter(statements.iter().map(String::as_str));
        let alone = Vec::from_iter(statements.iter().map(|it| printed(database.query(it))));
        for database in [database.clone(), database.clone().with_shared_memory(Some(64 << 20))] {
            let together = database.query_together(&statements).into_iter().map(printed);
            assert_eq!(Vec::from_iter(together), alone, "{filter}");
        }
    }
}

#[test]
fn they_have_one_moment_and_change_nothing() {
    let database = Database::from(index("x\n1\n"));
    let statements = ["SELECT now()", "DELETE FROM t", "SELECT now()"];
    let answers = Vec::from_iter(database.query_together(&statements).into_iter().map(printed));
    assert_eq!(answers[0], answers[2]);
    assert_mentions(&answers[1], &["only reads"]);
}
