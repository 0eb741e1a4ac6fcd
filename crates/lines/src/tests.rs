//! Every job against a plain map, under budgets that no user could set.

use std::collections::{HashMap, HashSet};
use std::io::PipeReader;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use bitsift_io::lines::{KeyRule, ReadLimits};
use fastrand::Rng;

use crate::budget::Budget;
use crate::{Job, Keep, Options, Summary};

type Lines = Vec<Vec<u8>>;

/// How inputs reach a job. None of it changes the answer.
#[derive(Clone, Copy, Debug, Default)]
struct Delivery {
    has_returns: bool,
    lacks_last_end: bool,
    /// Each key is the second field, and some lines have none.
    is_in_fields: bool,
    is_piped: bool,
}

impl Delivery {
    fn random(rng: &mut Rng) -> Delivery {
        let [has_returns, lacks_last_end, is_in_fields, is_piped] =
            [0; 4].map(|_| rng.u8(..3) == 0);
        Delivery { has_returns, lacks_last_end, is_in_fields, is_piped }
    }

    fn text(self, lines: &Lines) -> Vec<u8> {
        let (mut text, end) = (Vec::new(), if self.has_returns { &b"\r\n"[..] } else { b"\n" });
        for (at, line) in lines.iter().enumerate() {
            if self.is_in_fields {
                text.extend(if at % 7 == 3 { &b"12\n1\x01"[..] } else { b"1\x01" });
            }
            text.extend(line);
            if !self.lacks_last_end || at + 1 < lines.len() || line.is_empty() {
                text.extend(end);
            }
        }
        text
    }

    /// A path to `text`, and the pipe that must stay open for it, if it is one.
    fn offer(self, text: Vec<u8>, file: PathBuf) -> (PathBuf, Option<PipeReader>) {
        #[cfg(target_os = "linux")]
        if self.is_piped {
            use std::{io::Write, os::fd::AsRawFd};
            let (reader, mut writer) = std::io::pipe().unwrap();
            std::thread::spawn(move || writer.write_all(&text));
            return (format!("/dev/fd/{}", reader.as_raw_fd()).into(), Some(reader));
        }
        std::fs::write(&file, text).unwrap();
        (file, None)
    }
}

fn run(
    job: Job,
    inputs: &[Lines],
    options: &Options,
    budget: Budget,
    threads: usize,
) -> crate::Result<(Lines, Summary)> {
    run_delivered(job, inputs, Delivery::default(), options, budget, threads)
}

fn run_delivered(
    job: Job,
    inputs: &[Lines],
    delivery: Delivery,
    options: &Options,
    budget: Budget,
    threads: usize,
) -> crate::Result<(Lines, Summary)> {
    let folder = tempfile::tempdir().unwrap();
    let offer = |(at, lines): (usize, &Lines)| {
        delivery.offer(delivery.text(lines), folder.path().join(at.to_string()))
    };
    let (paths, _pipes): (Vec<_>, Vec<_>) = inputs.iter().enumerate().map(offer).unzip();
    let rule =
        if delivery.is_in_fields { KeyRule::field(2, Some(b"\x01")) } else { options.rule.clone() };
    let options = &Options { rule, ..options.clone() };
    let (mut output, pool) =
        (Vec::new(), rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let summary = pool.install(|| job.run_within(budget, &paths, options, &mut output))?;
    Ok((
        output
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| line[..line.len() - 1].to_vec())
            .collect(),
        summary,
    ))
}

fn naive(job: Job, inputs: &[Lines]) -> Lines {
    let (mut counts, mut keys) = (HashMap::<&Vec<u8>, u64>::new(), Vec::new());
    for key in inputs.iter().flatten() {
        keys.extend((!counts.contains_key(key)).then_some(key));
        *counts.entry(key).or_default() += 1;
    }
    let sets: Vec<HashSet<&Vec<u8>>> = inputs.iter().map(|lines| lines.iter().collect()).collect();
    match job {
        Job::Uniq { keep: Keep::Once, .. } => keys.retain(|key| counts[key] == 1),
        Job::Uniq { keep: Keep::Repeated, .. } => keys.retain(|key| counts[key] > 1),
        Job::Intersect => keys.retain(|key| sets.iter().all(|set| set.contains(key))),
        Job::Diff => keys.retain(|key| sets[1..].iter().all(|set| !set.contains(key))),
        Job::Top(most) => {
            keys.sort_by_key(|&key| (std::cmp::Reverse(counts[key]), key));
            keys.truncate(most as usize);
        }
        _ => {}
    }
    let counted = matches!(job, Job::Uniq { counts: true, .. } | Job::Top(_));
    let print = |key: &Vec<u8>| {
        if counted { [format!("{}\t", counts[key]).as_bytes(), key].concat() } else { key.clone() }
    };
    keys.into_iter().map(print).collect()
}

fn random_job(rng: &mut Rng) -> Job {
    let keep = *rng.choice(&[Keep::All, Keep::Once, Keep::Repeated]).unwrap();
    let (uniq, top) = (
        Job::Uniq { counts: rng.u8(..3) == 0, keep },
        Job::Top(*rng.choice(&[0, 1, 10, 1 << 40]).unwrap()),
    );
    *rng.choice(&[uniq, uniq, uniq, top, Job::Distinct, Job::Intersect, Job::Diff]).unwrap()
}

/// Keys of one shape or several, among them spellings that only look like another key.
fn random_inputs(rng: &mut Rng, most_lines: usize) -> Vec<Lines> {
    let (usual, spread) = (rng.u8(..5), *rng.choice(&[5, 300, 100_000]).unwrap());
    let (odd_one_in, hot_tenths) =
        (*rng.choice(&[3, 200, u32::MAX]).unwrap(), *rng.choice(&[0, 0, 9]).unwrap());
    let key = |rng: &mut Rng| {
        let number: u32 = if rng.u8(..10) < hot_tenths { 4 } else { rng.u32(..spread) };
        let spread_out = [0, 1 << 24, u32::MAX - spread + 1][number as usize % 3] + number;
        match if rng.u32(..odd_one_in) == 0 { rng.u8(..7) } else { usual } {
            0 => spread_out.to_string().into_bytes(),
            1 => Ipv4Addr::from_bits(spread_out).to_string().into_bytes(),
            2 => format!("{number:0width$}", width = 12 + number as usize % 7).into_bytes(),
            3 => number.to_le_bytes().map(|byte| byte | 0x10).repeat(number as usize % 9),
            4 => vec![0; number as usize % 20],
            5 => (u64::from(spread_out) + (1 << 32)).to_string().into_bytes(),
            _ => format!("{number}{}", "x".repeat(number as usize % 3000)).into_bytes(),
        }
    };
    (0..rng.usize(1..5))
        .map(|_| {
            (0..rng.usize(..most_lines) * usize::from(rng.u8(..12) > 0)).map(|_| key(rng)).collect()
        })
        .collect()
}

fn small_budget(rng: &mut Rng) -> Budget {
    let reading = ReadLimits {
        chunk_bytes: *rng.choice(&[200, 3000]).unwrap(),
        wave_chunks: rng.usize(1..4),
        longest_line: 1 << 20,
    };
    Budget {
        reading,
        keys: *rng.choice(&[0, 40 << 10, 200 << 10, 1 << 31]).unwrap(),
        fan_out: [8, 4],
        hash_mask: u64::MAX,
    }
}

fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    let base: u64 = std::env::var("BITSIFT_SEED").map_or(0, |seed| seed.parse().unwrap());
    (base << 32..).take(count as usize).map(|seed| (seed, Rng::with_seed(seed)))
}

/// Returns how many times the input's size was spilled.
fn check_set_job(seed: u64, rng: &mut Rng, inputs: &[Lines], budget: Budget) -> u64 {
    let (job, options) = (random_job(rng), Options { unordered: rng.bool(), ..Options::default() });
    let (delivery, mut expected) = (Delivery::random(rng), naive(job, inputs));
    let (mut found, summary) =
        run_delivered(job, inputs, delivery, &options, budget, rng.usize(1..4)).unwrap();
    let lacking = inputs.iter().map(|lines| (lines.len() as u64 + 3) / 7).sum::<u64>();
    assert_eq!(summary.skipped, if delivery.is_in_fields { lacking } else { 0 }, "seed {seed}");
    if job == Job::Distinct {
        assert_eq!(summary.distinct, std::mem::take(&mut expected).len() as u64, "seed {seed}");
    } else if options.unordered && !matches!(job, Job::Top(_)) {
        found.sort();
        expected.sort();
    }
    assert!(
        found == expected,
        "seed {seed}: {job:?}, {delivery:?}, unordered {}",
        options.unordered
    );
    summary.spilled / inputs.iter().flatten().map(|line| line.len() as u64 + 8).sum::<u64>().max(1)
}

#[test]
fn set_jobs_agree_with_a_map_however_often_they_spill() {
    let check = |(seed, mut rng): (u64, Rng)| {
        let (inputs, budget) = (random_inputs(&mut rng, 3000), small_budget(&mut rng));
        check_set_job(seed, &mut rng, &inputs, budget)
    };
    assert!(seeds(400).map(check).filter(|&times| times >= 2).count() > 5);
}

#[test]
fn keys_are_told_apart_when_every_hash_is_the_same() {
    for (seed, mut rng) in seeds(150) {
        let (inputs, budget) =
            (random_inputs(&mut rng, 300), Budget { hash_mask: 0, ..small_budget(&mut rng) });
        check_set_job(seed, &mut rng, &inputs, budget);
    }
}

fn agrees(job: Job, inputs: &[Lines]) {
    let found = run(job, inputs, &Options::default(), Budget::new(None).unwrap(), 2);
    assert_eq!(found.unwrap().0, naive(job, inputs), "{job:?} on {} inputs", inputs.len());
}

#[test]
fn counts_and_inputs_past_a_byte_are_told_apart() {
    let key = |number: usize| format!("key {number}").into_bytes();
    let repeated = [1, 2, 255, 256, 257, 513].map(|times| vec![key(times); times]).concat();
    for keep in [Keep::Once, Keep::Repeated] {
        agrees(Job::Uniq { counts: false, keep }, std::slice::from_ref(&repeated));
        agrees(Job::Uniq { counts: true, keep }, std::slice::from_ref(&repeated));
    }
    for count in [255, 256, 257] {
        // Each key is in the first input, and is missing from one other, or is in one other only.
        let inputs = |is_in_others: bool| -> Vec<Lines> {
            let has = |input, number| input == 0 || (input != number) == is_in_others;
            let input = |input| (0..300).filter(|&number| has(input, number)).map(key).collect();
            (0..count).map(input).collect()
        };
        agrees(Job::Intersect, &inputs(true));
        agrees(Job::Diff, &inputs(false));
    }
}

#[test]
fn keys_that_are_far_apart_keep_their_order() {
    let key = |line: usize| {
        format!("key {}", if line.is_multiple_of(997) { line } else { 0 }).into_bytes()
    };
    agrees(Job::Uniq { counts: true, keep: Keep::All }, &[(0..50_000).map(key).collect()]);
}

#[test]
fn lists_of_numbers_turn_into_bitmaps_or_spill() {
    let mut rng = Rng::with_seed(1);
    let mut numbers =
        |count| (0..count).map(|_| rng.u32(..900_000).to_string().into_bytes()).collect::<Lines>();
    let mut inputs = [numbers(1_100_000), numbers(300_000), numbers(300_000)];
    inputs.iter_mut().for_each(|lines| lines.insert(200_000, b"0123".to_vec()));
    let options = Options { unordered: true, ..Options::default() };
    for job in [Job::Uniq { counts: false, keep: Keep::Once }, Job::Intersect, Job::Diff] {
        let mut expected = naive(job, &inputs);
        expected.sort_unstable();
        for keys in [1 << 20, 64 << 20] {
            let (mut found, summary) =
                run(job, &inputs, &options, Budget { keys, ..Budget::new(None).unwrap() }, 2)
                    .unwrap();
            found.sort_unstable();
            assert!(
                found == expected && (summary.spilled > 0) == (keys == 1 << 20),
                "{job:?} in {keys}"
            );
        }
    }
}

/// Few buckets get all the numbers, so their lists are condensed, grow and spill many times over.
#[test]
fn crowded_buckets_of_numbers_agree_with_a_map() {
    for (seed, mut rng) in seeds(120) {
        let (spread, odd_one_in) =
            (*rng.choice(&[3, 60, 2000]).unwrap(), *rng.choice(&[4, 500, u32::MAX]).unwrap());
        let are_addresses = rng.bool();
        let key = |rng: &mut Rng| {
            let (half, bucket) = (rng.u32(..spread), rng.u32(..2));
            let number = half << 16 | half ^ bucket;
            match rng.u32(..odd_one_in) {
                0 => format!("0{half}"),
                _ if are_addresses => Ipv4Addr::from_bits(number).to_string(),
                _ => number.to_string(),
            }
        };
        let inputs: Vec<Lines> = (0..rng.usize(1..7))
            .map(|_| (0..rng.usize(..2500)).map(|_| key(&mut rng).into_bytes()).collect())
            .collect();
        let keys = *rng.choice(&[0, 100 << 10, 1 << 20, 4 << 20]).unwrap();
        let budget = Budget { keys, ..small_budget(&mut rng) };
        check_set_job(seed, &mut rng, &inputs, budget);
    }
}

/// Results span several windows, with a stretch that has none, and text at both ends and between.
#[test]
fn long_inputs_of_numbers_keep_their_order() {
    let mut rng = Rng::with_seed(2);
    let mut line = |at: u32| match at {
        0 | 131_072 | 131_073 | 300_000 | 459_999 => format!("line {at}"),
        140_000..420_000 => "7".to_owned(),
        _ => (rng.u32(..60_000) * 0x10001).to_string(),
    };
    let inputs =
        [0..460_000, 1..50_000].map(|lines| lines.map(|at| line(at).into_bytes()).collect());
    let uniq = |keep| Job::Uniq { counts: false, keep };
    for (job, keys) in [
        (uniq(Keep::Once), 64 << 20),
        (uniq(Keep::All), 1 << 20),
        (Job::Diff, 32 << 20),
        (Job::Top(50_000), 64 << 20),
    ] {
        let budget = Budget { keys, ..Budget::new(None).unwrap() };
        let (found, summary) = run(job, &inputs, &Options::default(), budget, 2).unwrap();
        assert!(found == naive(job, &inputs), "{job:?}");
        assert_eq!(summary.spilled > 0, keys == 1 << 20, "{job:?}");
    }
}

#[test]
fn extremes_agree_with_sorting() {
    for (seed, mut rng) in seeds(100) {
        let spread = 10i128.pow(rng.u32(1..30));
        let (base, count) =
            (*rng.choice(&[0, 1 << 100]).unwrap(), *rng.choice(&[0, 3, 700, 1 << 40]).unwrap());
        let number = |_| {
            let thousandths = base + rng.i128(-spread..spread);
            let (sign, whole, fraction) = (
                if thousandths < 0 { "-" } else { "" },
                thousandths.abs() / 1000,
                thousandths.abs() % 1000,
            );
            let written = match rng.u8(..4) {
                0 => format!("{thousandths}e-3"),
                1 => format!(" {sign}00{whole}.{fraction:03}00"),
                2 if fraction == 0 => format!("{sign}{whole}"),
                _ => format!("{sign}{whole}.{fraction:03}"),
            };
            (thousandths, written.into_bytes())
        };
        let mut numbers: Vec<(i128, Vec<u8>)> = (0..3000).map(number).collect();
        let lines: Lines =
            numbers.iter().flat_map(|(_, written)| [written.clone(), Vec::new()]).collect();
        let (job, sign) =
            if rng.bool() { (Job::Largest(count), -1) } else { (Job::Smallest(count), 1) };
        numbers.sort_by_key(|(value, _)| sign * value);
        let budget = small_budget(&mut rng);
        let found = run(
            job,
            &[lines],
            &Options::default(),
            Budget { keys: budget.keys + 9000, ..budget },
            2,
        )
        .unwrap()
        .0;
        assert!(
            found.iter().eq(numbers.iter().take(count as usize).map(|(_, written)| written)),
            "seed {seed}"
        );
    }
}

#[test]
fn known_answers() {
    let answer = |job, text: &str, rule| {
        let lines = [text.split(',').map(|line| line.as_bytes().to_vec()).collect()];
        let found = run(
            job,
            &lines,
            &Options { rule, ..Options::default() },
            Budget::new(None).unwrap(),
            2,
        );
        found
            .map(|(lines, summary)| {
                (String::from_utf8(lines.join(&b',')).unwrap(), summary.skipped)
            })
            .map_err(|it| it.to_string())
    };
    let (whole, uniq) = (KeyRule::default, |counts| Job::Uniq { counts, keep: Keep::All });
    assert_eq!(answer(uniq(true), "a,b,c,a,c,c", whole()), Ok(("2\ta,1\tb,3\tc".into(), 0)));
    assert_eq!(answer(uniq(false), "7,007,,7,", whole()), Ok(("7,007,".into(), 0)));
    assert_eq!(answer(uniq(false), "a x,b,c x", KeyRule::field(2, None)), Ok(("x".into(), 1)));
    let close = "9007199254740992,-0,9007199254740993,0,1e400,2e400";
    assert_eq!(
        answer(Job::Largest(9), close, whole()).unwrap().0,
        "2e400,1e400,9007199254740993,9007199254740992,-0,0"
    );
    for word in ["nan", "inf", "1x", "-", "1e"] {
        assert!(
            answer(Job::Smallest(1), &format!("1,,{word}"), whole())
                .unwrap_err()
                .contains("line 3")
        );
    }
}
