//! Lists as Postgres spells them.

/// The elements of an array of one dimension, such as `{a,"b c",NULL}`.
pub fn parse_array(text: &str) -> Option<Vec<Option<String>>> {
    let inside = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let (mut elements, mut rest) = (Vec::new(), inside.chars().peekable());
    while !inside.is_empty() {
        while rest.next_if(char::is_ascii_whitespace).is_some() {}
        let (mut element, is_quoted) = (String::new(), rest.next_if_eq(&'"').is_some());
        // Blanks at the end count only up to here.
        let mut kept = 0;
        while let Some(next) = rest.next_if(|&it| it != if is_quoted { '"' } else { ',' }) {
            match next {
                '\\' => element.push(rest.next()?),
                '{' | '}' | '"' if !is_quoted => return None,
                other => element.push(other),
            }
            kept = if is_quoted || !next.is_ascii_whitespace() { element.len() } else { kept };
        }
        element.truncate(kept);
        if is_quoted {
            rest.next()?;
            while rest.next_if(char::is_ascii_whitespace).is_some() {}
        } else if element.is_empty() {
            return None;
        }
        elements.push(Some(element).filter(|it| is_quoted || !it.eq_ignore_ascii_case("null")));
        match rest.next() {
            Some(',') => {}
            Some(_) => return None,
            None => break,
        }
    }
    Some(elements)
}
