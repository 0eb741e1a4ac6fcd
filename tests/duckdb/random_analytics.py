"""Random windows, grouping sets and ordered aggregates, each with exactly one right answer."""

from dataclasses import replace

from random_compositions import composition
from random_joins import OUTER_JOINS, RandomJoins, Select, Source, Value, listed, named


class RandomAnalytics(RandomJoins):
    def identified_rows(self):
        """FROM and WHERE, and the columns that tell all of its rows apart."""
        source = self.table()
        ids = source.columns[:1]
        if self.chance(0.2):
            right = self.table()
            on = self.equality(source.columns, right.columns)
            sql = f"{source.sql} {self.pick('JOIN', *OUTER_JOINS)} {right.sql} ON {on}"
            source, ids = Source(sql, source.columns + right.columns), ids + right.columns[:1]
        where = f" WHERE {self.test(source.columns)}" * self.chance(0.25)
        return Source(f"FROM {source.sql}{where}", source.columns), ids

    def order(self, values):
        return "ORDER BY " + ", ".join(self.directed(it.sql) for it in values)

    def frame(self, unit, distance=str):
        before, after = (
            [f"{distance(self.rng.randrange(4))} {side}" for _ in range(2)]
            for side in ("PRECEDING", "FOLLOWING")
        )
        start, end = self.pick(
            *(
                (start, end)
                for start in ("UNBOUNDED PRECEDING", before[0], "CURRENT ROW")
                for end in ("CURRENT ROW", after[0], "UNBOUNDED FOLLOWING")
            ),
            ("UNBOUNDED PRECEDING", before[0]),
            (after[0], "UNBOUNDED FOLLOWING"),
            before,
            after,
        )
        if unit == "RANGE" and end == f"{distance(0)} PRECEDING":
            # The manual lists how DuckDB leaves out peers there.
            end = "CURRENT ROW"
        if self.chance(0.1):
            return f"{unit} {self.pick('UNBOUNDED PRECEDING', before[0], 'CURRENT ROW')}"
        return f"{unit} BETWEEN {start} AND {end}"

    def window(self, columns, ids):
        """A call, and what follows its OVER."""
        it, key = self.rng.choice(columns), self.rng.choice(columns)
        tied, total = self.order(self.some(columns, 2)), self.order([key, *ids])
        form = self.rng.randrange(8)
        if form == 0:
            name = self.pick("rank", "dense_rank", "percent_rank", "cume_dist")
            kind = "bigint" if name in ("rank", "dense_rank") else "double"
            call, order = Value(f"{name}()", kind), tied
        elif form == 1:
            sql = self.pick("row_number()", f"ntile({self.pick(1, 2, 3, 20)})")
            call, order = Value(sql, "bigint"), total
        elif form == 2:
            more = self.pick("", ", 0", ", 2", f", 1, {self.literal(it)}")
            call, order = Value(f"{self.pick('lag', 'lead')}({it.sql}{more})", it.kind), total
        elif form == 3:
            sql = self.pick("first_value({})", "last_value({})", "nth_value({}, 2)").format(it.sql)
            frame = self.pick("", f" {self.frame('ROWS')}", f" {self.frame('GROUPS')}")
            call, order = Value(sql, it.kind), total + frame
        else:
            call = self.aggregate(columns)
            if it.family == "number" and self.chance(0.15):
                call = Value(f"avg({it.sql})", "double")
            orders = ["", tied, f"{total} {self.frame('ROWS')}", f"{tied} {self.frame('GROUPS')}"]
            if key.family != "text":
                distance = str if key.family == "number" else "INTERVAL {} DAY".format
                orders += [f"{self.order([key])} {self.frame('RANGE', distance)}"] * 2
            order = self.rng.choice(orders)
        partition = f"PARTITION BY {listed(self.some(columns, 2))} " * self.chance(0.6)
        return call, (partition + order).strip()

    def windows(self):
        rows, ids = self.identified_rows()
        columns, grouping, definitions = rows.columns, "", []
        if self.chance(0.15):
            ids = self.some(columns, 2)
            grouping = f" GROUP BY {listed(ids)}"
            columns = [*ids, Value("count(*)", "bigint"), self.aggregate(columns)]

        def call():
            function, over = self.window(columns, ids)
            if self.chance(0.8):
                return replace(function, sql=f"{function.sql} OVER ({over})")
            definitions.append(f"w{len(definitions)} AS ({over})")
            return replace(function, sql=f"{function.sql} OVER w{len(definitions) - 1}")

        values, qualify = [*ids, *(call() for _ in range(self.pick(1, 1, 2, 3)))], ""
        if self.chance(0.25):
            tested = self.pick(call, lambda: replace(values[-1], sql=f"c{len(values) - 1}"))()
            qualify = f" QUALIFY {tested.sql} {self.pick('<=', '>', '<>')} {self.literal(tested)}"
        window = f" WINDOW {', '.join(definitions)}" if definitions else ""
        return Select(f"SELECT {named(values)} {rows.sql}{grouping}{window}{qualify}", values)

    def grouping_sets(self):
        rows = self.rows(0)
        keys = list(dict.fromkeys(self.some(rows.columns, 2 if self.large else 3)))
        # After USING, `v` and `t.v` can be one column. DuckDB then blanks `v` in a set that has it.
        bare = [it.sql for it in keys if "." not in it.sql]
        keys = [it for it in keys if it.sql.partition(".")[2] not in bare]
        sets = [keys, *(self.some(keys, 2) for _ in range(self.pick(0, 1, 2)))]
        sets += [[]] * self.chance(0.5)
        groups = self.pick(
            f"ROLLUP ({listed(keys)})",
            f"CUBE ({listed(keys)})",
            f"GROUPING SETS ({', '.join(f'({listed(it)})' for it in sets)})",
            f"{keys[0].sql}, {self.pick('ROLLUP', 'CUBE')} ({listed(keys[1:] or keys)})",
        )
        values = [*keys, self.aggregate(rows.columns), self.aggregate(rows.columns)]
        values += [Value(f"grouping({listed(self.some(keys, 3))})", "bigint")] * self.chance(0.6)
        tests = ["count(*) > 1", f"grouping({keys[0].sql}) = 1", self.test(keys)]
        having = f" HAVING {self.rng.choice(tests)}" * self.chance(0.25)
        return Select(f"SELECT {named(values)} {rows.sql} GROUP BY {groups}{having}", values)

    def distinct_on(self):
        rows, ids = self.identified_rows()
        keys, values = self.some(rows.columns, 2), self.some(rows.columns, 3)
        order = self.order([*keys * self.chance(0.7), self.rng.choice(rows.columns), *ids])
        sql = f"SELECT DISTINCT ON ({listed(keys)}) {named(values)} {rows.sql} {order}"
        return Select(sql + self.pick("", "", " LIMIT 3"), values)

    def pivots(self):
        name = self.pick("a", "b")
        on, key = self.rng.sample(["k", "v", "s"], 2)
        using = self.pick("count(*)", "sum(id)", "max(id)", "min(id) AS low, count(*) AS n")
        if on == "s":
            # An empty text would be the name of a column.
            name = f"(FROM {name} WHERE s IS DISTINCT FROM '')"
        chosen = (" IN ('s1', 's3', 's9')" if on == "s" else " IN (1, 3, 9)") * self.chance(0.3)
        order = f" ORDER BY {self.directed(key)}" * self.chance(0.5)
        return Select(f"PIVOT {name} ON {on}{chosen} USING {using} GROUP BY {key}{order}", [])

    def ordered_aggregates(self):
        rows, ids = self.identified_rows()
        numbers = [it for it in rows.columns if it.family == "number"]
        unique = " + 1000000 * ".join(f"coalesce({it.sql}, -1)" for it in ids)

        def call():
            it, (x, y) = self.rng.choice(rows.columns), self.rng.sample(numbers, 2)
            order = self.order([self.rng.choice(rows.columns), *ids])
            calls = [
                Value(f"{self.pick('arg_max', 'arg_min')}({it.sql}, {unique})", it.kind),
                Value(f"{self.pick('first', 'last')}({it.sql} {order})", it.kind),
                # Of values that are equally common, the first in this order wins.
                Value(f"mode() WITHIN GROUP (ORDER BY {it.sql})", it.kind),
            ]
            if not self.large:
                calls += [
                    Value(f"{self.pick('corr', 'covar_pop')}({x.sql}, {y.sql})", "double"),
                    Value(f"list({it.sql} {order})", "text"),
                    Value(f"list(DISTINCT {it.sql} {self.order([it])})", "text"),
                    Value(f"string_agg({it.sql}, '|' {order})", "text"),
                    Value(f"string_agg(DISTINCT {it.sql}, ',' {self.order([it])})", "text"),
                ]
            chosen = self.rng.choice(calls)
            only = f" FILTER (WHERE {self.test(rows.columns)})" * self.chance(0.15)
            return replace(chosen, sql=chosen.sql + only)

        keys = self.some(rows.columns[1:], 1) * self.chance(0.8)
        values = [*keys, *(call() for _ in range(self.pick(1, 2)))]
        grouping = f" GROUP BY {listed(keys)}" if keys else ""
        return Select(f"SELECT {named(values)} {rows.sql}{grouping}", values)

    def compositions(self):
        return Select(composition(self.rng), [])
