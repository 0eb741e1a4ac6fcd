"""The comparison with DuckDB takes every right answer, and no wrong one."""

import pytest
from oracle import connect
from sql_check import check, expect
from sql_session import Answer, Failed

TABLE = """CREATE TABLE t AS FROM (VALUES ('a', 1, 0.1::DOUBLE), ('b', 2, 0.2), ('c', 2, 0.3),
    ('', 3, 0.4), (NULL, 3, 0.4)) v(s, k, x)"""

# A query, answers that it may have, and answers that it may not. A blank stands for a line's end.
CASES = [
    ("SELECT k FROM t", ["k 3 2 1 2 3"], ["k 1 1 2 3 3", "k 1 2 3", "j 1 2 2 3 3"]),
    ("SELECT s, k FROM t WHERE k = 3", ['s,k ,3 "",3'], ["s,k ,3 ,3", 's "" ']),
    ("SELECT s FROM t WHERE k < 3 ORDER BY k", ["s a b c", "s a c b"], ["s b a c", "s a b b"]),
    ("SELECT s FROM t ORDER BY k LIMIT 2", ["s a b", "s a c"], ["s b c", 's a ""']),
    ("SELECT s, k FROM t ORDER BY 2 LIMIT 1 OFFSET 1", ["s,k b,2", "s,k c,2"], ["s,k a,2"]),
    ("SELECT s FROM t LIMIT 2", ["s c a"], ["s a a", "s a z"]),
    ("SELECT s FROM t ORDER BY random() LIMIT 2", ["s c a"], ["s a a"]),
    ("SELECT s FROM t USING SAMPLE 2", ["s c a"], ["s a z", "s a"]),
    ("SELECT x FROM t WHERE k = 2", ["x 0.30000000000000004 0.2"], ["x 0.3001 0.2", "x nan 0.2"]),
    ("SELECT approx_count_distinct(range) AS n FROM range(1000)", ["n 1020"], ["n 1040"]),
    (
        "DESCRIBE SELECT k FROM t",
        ["column_name,column_type,null,key,default,extra k,bigint,YES,,,"],
        ["column_name,column_type,null,key,default,extra k,text,YES,,,"],
    ),
]


@pytest.mark.parametrize("sql, right, wrong", CASES)
def test_answers(sql, right, wrong):
    connection = connect().execute(TABLE)

    def judge(text):
        check(connection, sql, Answer(text.replace(" ", "\n") + "\n", 0), expect(connection, sql))

    for text in right:
        judge(text)
    for text in wrong:
        with pytest.raises(Failed):
            judge(text)
