//! `FT.SUG*`.

use super::Access::{Delete, Read, Update};
use super::{Command, command};
use crate::call::Call;
use crate::reply::{SYNTAX, error};
use crate::values::Suggestions;
use crate::{Error, Reply, Result};

const MOST_RESULTS: usize = 100_000;
const LONGEST: usize = 64 << 10;
const BAD_SCORE: Error = error("ERR invalid score");

pub fn commands() -> Vec<Command> {
    vec![
        command("ft.sugadd", Update, 3..=6, add),
        command("ft.sugget", Read, 2..=7, get),
        command("ft.sugdel", Delete, 2..=2, delete),
        command("ft.suglen", Read, 1..=1, |call| {
            Ok(Reply::Count(call.get(1)?.map_or(0, Suggestions::len) as u64))
        }),
    ]
}

fn text<'a>(call: &Call<'a>) -> Result<&'a [u8]> {
    Some(call.arguments[2])
        .filter(|text| text.len() <= LONGEST)
        .ok_or(error("ERR a suggestion has at most 64 KiB"))
}

fn add(call: &mut Call) -> Result {
    let (text, mut score, mut payload, mut at) =
        (text(call)?, call.number::<f64>(3).ok_or(BAD_SCORE)?, None, 4);
    while at < call.arguments.len() {
        if call.is(at, "INCR") {
            score += call.get::<Suggestions>(1)?.and_then(|all| all.score(text)).unwrap_or(0.0);
        } else if call.is(at, "PAYLOAD") {
            at += 1;
            payload = Some(*call.arguments.get(at).ok_or(SYNTAX)?);
        } else {
            return Err(SYNTAX);
        }
        at += 1;
    }
    if !score.is_finite() {
        return Err(BAD_SCORE);
    }
    call.update(|all: &mut Suggestions| {
        all.insert(text, score, payload);
        Reply::Count(all.len() as u64)
    })
}

fn get(call: &mut Call) -> Result {
    let (mut edits, mut has_scores, mut has_payloads, mut count, mut at) = (0, false, false, 5, 3);
    while let Some(option) = call.arguments.get(at) {
        at += 1;
        match &option.to_ascii_uppercase()[..] {
            b"FUZZY" => edits = 1,
            b"WITHSCORES" => has_scores = true,
            b"WITHPAYLOADS" => has_payloads = true,
            b"MAX" => {
                (count, at) = (
                    call.within(at, 1..=MOST_RESULTS)
                        .ok_or(error("ERR MAX is from 1 to 100000"))?,
                    at + 1,
                )
            }
            _ => return Err(SYNTAX),
        }
    }
    let (prefix, mut replies) = (text(call)?, Vec::new());
    for (score, entry) in call
        .get::<Suggestions>(1)?
        .map_or(Ok(Vec::new()), |all| all.complete(prefix, count, edits))?
    {
        replies.push(Reply::Bytes(entry.text.to_vec()));
        replies.extend(has_scores.then_some(Reply::Double(*score)));
        replies
            .extend(has_payloads.then(|| {
                entry.payload.as_ref().map_or(Reply::Nil, |it| Reply::Bytes(it.to_vec()))
            }));
    }
    Ok(Reply::Array(replies))
}

fn delete(call: &mut Call) -> Result {
    let text = text(call)?;
    let Some(all) = call.get_mut::<Suggestions>(1)? else { return Ok(Reply::Count(0)) };
    let was_there = all.remove(text);
    if all.len() == 0 {
        call.keys.set(1, None);
    }
    Ok(Reply::Count(was_there.into()))
}
