//! Whether a value is written just as it prints.

/// Whether a `text` that is a truth, a number or a date is in the form in which those print.
pub(super) fn is_printed_form(text: &[u8]) -> bool {
    let are_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    if let [year @ .., b'-', m, n, b'-', d, e] = text {
        return year.len() == 4 && are_digits(year) && are_digits(&[*m, *n, *d, *e]);
    }
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let is_negative_zero = size.len() < text.len() && size.iter().all(|it| b"0.".contains(it));
    let is_padded = matches!(size, [b'0', b'0'..=b'9', ..]);
    matches!(text, b"true" | b"false")
        || size.splitn(2, |&it| it == b'.').all(are_digits) && !is_negative_zero && !is_padded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_prints_is_in_printed_form() {
        for text in ["0", "-7", "10", "0.50", "-0.05", "true", "2025-03-04"] {
            assert!(is_printed_form(text.as_bytes()), "{text}");
        }
        for text in
            ["-0", "-0.0", "+7", "07", ".5", "5.", "1,200", "1.2.3", "1e3", "TRUE", "25-03-04", ""]
        {
            assert!(!is_printed_form(text.as_bytes()), "{text}");
        }
    }
}
