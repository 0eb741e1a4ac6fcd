//! `format` and `printf`, which fill the holes of a template with values.

use bitsift_value::{Cell, DataType, Error, Result, Value, excerpt};

use super::cast::cast;
use super::functions::{ScalarFunction, function};
use super::{Call, Expr, RowFunction, text};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["format"],
        "template, x, ...",
        "The template with values in holes such as `{}`, `{1}`, `{:>8}`, `{:05d}` and `{:,.2f}`",
        |call| fill(call, &['{', '}'], Hole::in_braces),
    ),
    function(
        &["printf"],
        "template, x, ...",
        "The same with holes such as `%s`, `%-8s`, `%05d`, `%x`, `%.2f` and `%e`",
        |call| fill(call, &['%'], Hole::after_percent),
    ),
];

/// The largest width or precision of a hole.
const WIDEST: usize = 10_000;

#[derive(Clone, Copy, Default)]
struct Hole {
    /// Which value goes in it, from 0, if it is not the next.
    value: Option<usize>,
    filling: Option<char>,
    /// `<`, `^` or `>`.
    alignment: Option<char>,
    /// What stands before a number that is not negative.
    plus: Option<char>,
    has_zeros: bool,
    width: usize,
    has_commas: bool,
    precision: Option<usize>,
    /// Such as `d` or `f`.
    letter: Option<char>,
    /// Whether, as in C, a negative number is shown by its 64 bits in the bases other than ten.
    shows_bits: bool,
}

/// Takes the first character off `rest`, if it is one of `choices`.
fn take(rest: &mut &str, choices: &str) -> Option<char> {
    let first = rest.chars().next().filter(|&it| choices.contains(it))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let digits = std::iter::from_fn(|| take(rest, "0123456789")?.to_digit(10));
    digits.map(|it| it as usize).reduce(|number, digit| (10 * number + digit).min(WIDEST + 1))
}

impl Hole {
    /// `{[value][:[[filling]alignment][sign][0][width][,][.precision][letter]]}`.
    fn in_braces(rest: &mut &str) -> Option<Hole> {
        take(rest, "{")?;
        let mut hole = Hole { value: take_number(rest), ..Hole::default() };
        if take(rest, ":").is_some() {
            let mut ahead = rest.chars();
            if let (Some(filling), Some('<' | '^' | '>')) = (ahead.next(), ahead.next())
                && filling != '}'
            {
                (hole.filling, *rest) = (Some(filling), &rest[filling.len_utf8()..]);
            }
            hole.alignment = take(rest, "<^>");
            hole.plus = take(rest, "+ ");
            hole.has_zeros = hole.alignment.is_none() && take(rest, "0").is_some();
            hole.take_sizes(rest)?;
            hole.letter = take(rest, "sdxXobfe");
        }
        take(rest, "}").map(|_| hole)
    }

    /// `%[flags][width][.precision]letter`.
    fn after_percent(rest: &mut &str) -> Option<Hole> {
        take(rest, "%")?;
        let flags: String = std::iter::from_fn(|| take(rest, "-+ 0,")).collect();
        let mut hole = Hole {
            alignment: Some(if flags.contains('-') { '<' } else { '>' }),
            plus: ['+', ' '].into_iter().find(|&it| flags.contains(it)),
            has_zeros: flags.contains('0') && !flags.contains('-'),
            has_commas: flags.contains(','),
            shows_bits: true,
            ..Hole::default()
        };
        hole.take_sizes(rest)?;
        hole.letter = Some(take(rest, "sdixXofe")?).map(|it| if it == 'i' { 'd' } else { it });
        Some(hole)
    }

    fn take_sizes(&mut self, rest: &mut &str) -> Option<()> {
        self.width = take_number(rest).unwrap_or(0);
        self.has_commas |= take(rest, ",").is_some();
        if take(rest, ".").is_some() {
            self.precision = Some(take_number(rest)?);
        }
        (self.width.max(self.precision.unwrap_or(0)) <= WIDEST).then_some(())
    }

    /// The type in which it shows a value of type `own`, if it can.
    fn shown_type(self, own: DataType) -> Option<DataType> {
        let is_whole = own.scale() == Some(0);
        match self.letter {
            Some('f' | 'e') => own.is_number().then_some(DataType::Double),
            Some('s') => Some(DataType::Text),
            None if !own.is_number() => Some(DataType::Text),
            _ if self.precision.is_some() => None,
            Some('d') if own == DataType::Boolean => Some(DataType::BigInt),
            Some('d') | None if is_whole => Some(own),
            None => (!self.has_commas).then_some(DataType::Double),
            Some(_) if self.has_commas || !is_whole => None,
            // The bits of a wider number have no set count.
            Some(_) if self.shows_bits && own != DataType::UBigInt => Some(DataType::BigInt),
            Some(_) => Some(own),
        }
    }

    fn write(self, cell: Cell, data_type: DataType, output: &mut Vec<u8>) {
        if data_type == DataType::Text {
            let most = self.precision.map_or(i128::MAX, |it| it as i128);
            return self.pad(Cell::Text(text::slice(cell.text(), 0, most)).text(), '<', output);
        }
        let (is_negative, mut digits) = match data_type {
            DataType::Double => (cell.key() < 0, self.float_digits(cell.float().abs())),
            _ => self.whole_digits(cell.key()),
        };
        if self.has_commas {
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (1..whole.div_ceil(3)).for_each(|group| digits.insert(whole - 3 * group, ','));
        }
        let mut number: String = if is_negative { Some('-') } else { self.plus }.iter().collect();
        if self.has_zeros && (data_type != DataType::Double || cell.float().is_finite()) {
            number += &"0".repeat(self.width.saturating_sub(number.len() + digits.len()));
        }
        self.pad(&(number + &digits), '>', output);
    }

    /// Whether it has a minus, and its digits.
    fn whole_digits(self, number: i128) -> (bool, String) {
        let as_bits = self.shows_bits && self.letter != Some('d');
        let size = if as_bits { (number as u64).into() } else { number.unsigned_abs() };
        let digits = match self.letter {
            Some('x') => format!("{size:x}"),
            Some('X') => format!("{size:X}"),
            Some('o') => format!("{size:o}"),
            Some('b') => format!("{size:b}"),
            _ => size.to_string(),
        };
        (number < 0 && !as_bits, digits)
    }

    fn float_digits(self, size: f64) -> String {
        let decimals = self.precision.unwrap_or(6);
        match self.letter {
            Some('f') if size.is_finite() => format!("{size:.decimals$}"),
            Some('e') if size.is_finite() => {
                let spelled = format!("{size:.decimals$e}");
                let (digits, power) = spelled.split_once('e').unwrap_or_default();
                format!("{digits}e{:+03}", power.parse::<i32>().unwrap_or_default())
            }
            _ => Value::Double(size).to_string(),
        }
    }

    fn pad(self, content: &str, usual_alignment: char, output: &mut Vec<u8>) {
        let missing = self.width.saturating_sub(content.chars().count());
        let before = match self.alignment.unwrap_or(usual_alignment) {
            '<' => 0,
            '^' => missing / 2,
            _ => missing,
        };
        let filling = |count| std::iter::repeat_n(self.filling.unwrap_or(' '), count);
        let padded = filling(before).chain(content.chars()).chain(filling(missing - before));
        output.extend(padded.collect::<String>().as_bytes());
    }
}

/// A hole starts at one of the `marks`, unless that is doubled to stand for itself.
fn fill(call: &Call, marks: &[char], read_hole: fn(&mut &str) -> Option<Hole>) -> Result<Expr> {
    let Some((template, values)) = call.arguments.split_first() else {
        return Err(call.misuse("a template and its values"));
    };
    // Each hole has the text before it, and an argument of its own after those that were given.
    let (mut holes, mut plain, mut arguments) = (Vec::new(), String::new(), call.arguments.clone());
    let (mut rest, mut next) = (call.quoted(0)?, 0..);
    while let Some(at) = rest.find(marks) {
        plain += &rest[..at];
        let (written, mark) = (&rest[at..], &rest[at..=at]);
        if let Some(after) = written[1..].strip_prefix(mark) {
            (plain, rest) = (plain + mark, after);
            continue;
        }
        rest = written;
        let hole = read_hole(&mut rest)
            .ok_or_else(|| Error::unsupported(format!("the format '{}'", excerpt(written))))?;
        let written = excerpt(&written[..written.len() - rest.len()]);
        let value = (hole.value.or_else(|| next.next()).and_then(|at| values.get(at)))
            .ok_or_else(|| Error::query(format!("{} has no value for {written}", call.name)))?;
        let own = value.data_type;
        let shown = (hole.shown_type(own).or(value.is_null().then_some(own)))
            .ok_or_else(|| Error::unsupported(format!("the format {written} for a {own}")))?;
        holes.push((std::mem::take(&mut plain), hole, shown));
        arguments.push(cast(value.clone(), shown)?);
    }
    plain += rest;
    let given = call.arguments.len();
    let fill = RowFunction::spelled(call.name, move |cells, output| {
        for ((before, hole, shown), &cell) in holes.iter().zip(&cells[given..]) {
            output.extend(before.as_bytes());
            hole.write(cell, *shown, output);
        }
        output.extend(plain.as_bytes());
    });
    fill.of(template.data_type, arguments)
}
