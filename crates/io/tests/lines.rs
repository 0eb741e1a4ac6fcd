//! The line reader against splitting a whole file in memory.

use std::io::Write;

use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits};

fn read(
    contents: &[&[u8]],
    format: LineFormat,
    limits: ReadLimits,
) -> bitsift_io::Result<Vec<Vec<u8>>> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..contents.len()).map(|at| folder.path().join(at.to_string())).collect();
    paths.iter().zip(contents).for_each(|(path, content)| std::fs::write(path, content).unwrap());
    let (mut reader, mut lines) = (LineReader::with_limits(&paths, format, limits), Vec::new());
    let mut counts = vec![0; contents.len()];
    while let Some(wave) = reader.next_wave()? {
        for chunk in wave {
            assert_eq!(
                (chunk.first_line, chunk.line_count),
                (counts[chunk.input] + 1, chunk.lines().count())
            );
            counts[chunk.input] += chunk.line_count as u64;
            lines.extend(chunk.lines().map(<[u8]>::to_vec));
        }
    }
    Ok(lines)
}

#[test]
fn chunks_of_any_size_give_the_same_lines() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let format = LineFormat { zero: rng.bool(), raw: rng.bool() };
        let rarely = *rng.choice(&[5, 200, 9000]).unwrap();
        let mut content = || {
            (0..rng.usize(..20_000) >> rng.u32(..15))
                .map(|_| *b"\n\r\0".get(rng.usize(..rarely)).unwrap_or(&b'x'))
                .collect()
        };
        let mut contents: [Vec<u8>; 2] = [content(), content()];
        for content in contents.iter_mut().filter(|it| it.contains(&b'\r') && !it.contains(&b'\n'))
        {
            content.push(b'\n');
        }
        let mut expected = Vec::new();
        for line in contents
            .iter()
            .flat_map(|content| content.split_inclusive(|&byte| byte == format.line_end()))
        {
            let line = line.strip_suffix(&[format.line_end()]).unwrap_or(line);
            expected.push(
                line.strip_suffix(b"\r").filter(|_| !format.zero && !format.raw).unwrap_or(line),
            );
        }
        let limits = ReadLimits {
            chunk_bytes: 1 << rng.u32(2..15),
            wave_chunks: rng.usize(1..5),
            ..ReadLimits::default()
        };
        assert!(read(&[&contents[0], &contents[1]], format, limits).unwrap() == expected);
    }
}

#[test]
fn compression_and_marks_are_undone() {
    let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&utf16).unwrap();
    let (gzip, zstd) = (gzip.finish().unwrap(), zstd::encode_all("é\nb\n".as_bytes(), 1).unwrap());
    let plainly = |content: &[u8]| read(&[content], LineFormat::default(), ReadLimits::default());
    for content in ["\u{feff}é\nb".as_bytes(), &utf16, &gzip, &zstd] {
        assert_eq!(plainly(content).unwrap(), ["é".as_bytes(), b"b"]);
    }
    assert!(plainly(&gzip[..gzip.len() - 1]).is_err() && plainly(&zstd[..zstd.len() - 1]).is_err());
    for chunk_bytes in 1..9 {
        let limits = ReadLimits { chunk_bytes, ..ReadLimits::default() };
        let read = |content: &[u8]| read(&[content], LineFormat::default(), limits);
        assert_eq!(read(b"\xff\xfea\0\xac\x20").unwrap(), ["a€".as_bytes()]);
        assert!(read(b"\xff\xfea\0b").is_err());
    }
    assert_eq!(plainly(b"\xef\xbb").unwrap(), [b"\xef\xbb"]);
    let raw =
        read(&[b"\xef\xbb\xbfa\r\n"], LineFormat { raw: true, zero: false }, ReadLimits::default());
    assert_eq!(raw.unwrap(), [b"\xef\xbb\xbfa\r"]);
}

#[test]
fn a_line_over_the_limit_is_named() {
    let limits = ReadLimits { chunk_bytes: 16, wave_chunks: 2, longest_line: 100 };
    let read = |length, end: &str| {
        read(&[format!("a\n{}{end}", "x".repeat(length)).as_bytes()], LineFormat::default(), limits)
    };
    for end in ["", "\n", "\r\nb\n"] {
        assert_eq!(read(100, end).unwrap()[1].len(), 100);
        assert!(read(102, end).unwrap_err().to_string().contains("line 2"));
    }
}

#[test]
fn lines_that_end_with_cr_alone_are_refused() {
    let (text, raw) = (LineFormat::default(), LineFormat { raw: true, zero: false });
    let short = ReadLimits { chunk_bytes: 4, wave_chunks: 2, longest_line: 8 };
    for (bytes, limits) in [(&b"a\rb\r"[..], ReadLimits::default()), (b"a\rb\rc\rd\re\rf", short)] {
        assert!(read(&[bytes], text, limits).unwrap_err().to_string().contains("CR alone"));
    }
    assert_eq!(read(&[b"a\rb"], raw, short).unwrap(), [b"a\rb"]);
    assert_eq!(read(&[b"a\rb\n", b"a\rb\r\n"], text, short).unwrap(), [b"a\rb"; 2]);
    assert_eq!(read(&[b"a\r"], text, short).unwrap(), [b"a"]);
}

#[test]
fn a_tar_archive_is_refused() {
    for (mark, zero) in [(b"ustar\x0000", false), (b"ustar  \0", true)] {
        let mut archive = vec![0; 1024];
        archive[..24].copy_from_slice(b"exports/all-the-keys.txt");
        archive[257..265].copy_from_slice(mark);
        archive[512..516].copy_from_slice(b"a\nb\n");
        let lines = read(&[&archive], LineFormat { zero, raw: false }, ReadLimits::default());
        assert!(lines.unwrap_err().to_string().contains("tar archive"));
    }
}

#[test]
fn fields() {
    for (line, number, delimiter, expected) in [
        (" a \t b ", 2, None, Some("b")),
        (" a \t b ", 3, None, None),
        ("", 1, None, None),
        ("a,,c", 2, Some(","), Some("")),
        ("a,,c", 3, Some(","), Some("c")),
        ("a", 1, Some(","), Some("a")),
        ("a", 2, Some(","), None),
        ("a→b→c", 2, Some("→"), Some("b")),
    ] {
        let rule = KeyRule::field(number, delimiter.map(str::as_bytes));
        assert_eq!(rule.key(line.as_bytes()), expected.map(str::as_bytes), "{line}");
    }
}

#[test]
fn only_quoting_that_changes_a_key_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, delimiter, field, bad_line) in [
        ("a,b\n\"Doe, J\",j@x\n", ",", 2, Some(2)),
        ("a;\"say \"\"x;y\"\"\";c\r\n", ";", 3, Some(1)),
        ("a, \"x, y\", c\n", ",", 3, Some(1)),
        ("\"a\"||b||\"c\"\r\n", "||", 3, Some(1)),
        ("a,b,\"c\"\n\"a\",\"\",c\n", ",", 2, Some(2)),
        ("a,b\nc,\"one\n\"\"two\"\"\nthree, four\"\n", ",", 1, Some(2)),
        ("\"Doe\",j@x,\"a, b\"\n\"Roe\",r@x,\"\"\n", ",", 2, None),
        ("x,\"a\\\",b\",c\n", ",", 3, Some(1)),
        ("1,2,3\nx,\"say \\\"a,b\\\"\",c\n", ",", 3, Some(2)),
        ("x,\"a\\\"b\",c\n", ",", 2, Some(1)),
        ("x,\"one\n\\\"two\nthree\",c\n", ",", 1, Some(1)),
        ("x,\"a\\\\\",b\",c\n", ",", 3, None),
        ("\"C:\\\",a,\"x\"\n\"D:\\\",b,\"\"\n\"E:\\\",c\n", ",", 2, None),
        ("\"a \\\"b\\\"\",c\n", ",", 2, None),
        ("5\" disk,3\" nail,x\n", ",", 2, None),
        ("1\t\"Weird\" Al\tx\n2\t\"open\ty\n3\t\"Hi\" there\tz\n", "\t", 3, None),
        ("{\"a\":1,\"b\":2}\n", ",", 2, None),
        ("host \"GET /a HTTP/1.1\" 200\n", " ", 3, None),
        ("a \"b\" c\n", "\"", 2, None),
    ] {
        std::fs::write(&file, text).unwrap();
        let rule = KeyRule::field(field, Some(delimiter.as_bytes()));
        for chunk_bytes in [4, 16, 4096] {
            let limits = ReadLimits { chunk_bytes, ..ReadLimits::default() };
            let mut reader = LineReader::for_keys(&[&file], LineFormat::default(), limits, &rule);
            let found = loop {
                match reader.next_wave() {
                    Ok(Some(_)) => {}
                    Ok(None) => break None,
                    Err(bitsift_io::Error::Quoted { line, .. }) => break Some(line),
                    Err(other) => panic!("{other}"),
                }
            };
            assert_eq!(found, bad_line, "{text}");
        }
    }
}
