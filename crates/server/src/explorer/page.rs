//! The page's files, inside the binary.

use axum::response::Response;

use super::reply;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../page/", $name)))),*]
    };
}

/// Every file of crates/server/page. A new one must be listed here, which a test checks.
const FILES: &[(&str, &str)] = embed![
    "answers.js",
    "api.js",
    "axis.js",
    "board.js",
    "brush.js",
    "card.js",
    "chips.js",
    "dom.js",
    "exports.js",
    "fields.js",
    "format.js",
    "grid.js",
    "histogram_card.js",
    "icon.svg",
    "index.html",
    "main.js",
    "number_edges.js",
    "query_box.js",
    "scale.js",
    "splash.js",
    "sql.js",
    "state.js",
    "style.css",
    "summary.js",
    "time_edges.js",
    "types.js",
    "values_card.js",
];

pub(super) fn file(name: &str) -> Option<Response> {
    let (_, text) = FILES.iter().find(|it| it.0 == name)?;
    Some(reply::of_type(media_type(name)?, (*text).into()))
}

fn media_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_the_folder_is_served() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/page")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert!(bitsift_io::is_hidden(name.as_ref()) || super::file(&name).is_some(), "{name}");
        }
    }
}
