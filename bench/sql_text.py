"""Takes SQL texts apart, as far as checking their answers needs."""

import re
from dataclasses import dataclass

QUOTED = r"""'[^']*'|"[^"]*\""""
DIRECTION = re.compile(r"(\s+(asc|desc))?(\s+nulls\s+(first|last))?\s*$", re.I)


def outermost(sql: str) -> str:
    """The text in lower case, with blanks for all that is in quotes or brackets."""
    depth, kept = 0, []
    for piece in re.findall(rf"{QUOTED}|[()\[\]]|[^'\"()\[\]]+", sql):
        depth += piece in "(["
        kept.append(" " * len(piece) if depth or piece[0] in "'\"" else piece.lower())
        depth -= piece in ")]"
    return "".join(kept)


def split(sql: str, separator: str) -> list[str]:
    cuts = [-1, *(it.start() for it in re.finditer(separator, outermost(sql))), len(sql)]
    return [sql[start + 1 : end].strip() for start, end in zip(cuts, cuts[1:], strict=False)]


def statements(script: str) -> list[str]:
    bare = re.sub(rf"({QUOTED})|--.*", lambda it: it[1] or "", script)
    return [it for it in split(bare, ";") if it]


@dataclass
class Clauses:
    """A query is `body + order + limit`."""

    body: str
    order: str
    limit: str

    @classmethod
    def of(cls, sql: str) -> "Clauses":
        outer = outermost(sql)
        limit = re.search(r"\b(limit|offset|using\s+sample)\b", outer)
        end = limit.start() if limit else len(sql)
        order = re.search(r"\border\s+by\b", outer[:end])
        start = order.start() if order else end
        return cls(sql[:start], sql[start:end], sql[end:])

    def sort_keys(self) -> list[str]:
        keys = split(self.order.split(maxsplit=2)[2], ",") if self.order else []
        return [DIRECTION.sub("", key) for key in keys]

    def also_selecting(self, values: list[str]) -> str:
        """The body, with more values at the end of its select list."""
        if not values:
            return self.body
        start = re.search(r"(?<!distinct )\bfrom\b", outermost(self.body))
        assert start, self.body
        return f"{self.body[: start.start()]}, {', '.join(values)} {self.body[start.start() :]}"
