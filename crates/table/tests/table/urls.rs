//! URLs in a program that has installed no client. tests/remote reads real ones.

use bitsift_table::{Builder, Database};

const URL: &str = "https://ada:hush@127.0.0.1/a.csv?sig=hush";

#[test]
fn the_libraries_alone_read_no_url() {
    assert_eq!(
        Builder::default().build_transient(&[URL]).unwrap_err().to_string(),
        "cannot read https://127.0.0.1/a.csv: this program reads no URLs, since it has not called \
         `bitsift_remote::install`"
    );
}

#[test]
fn a_database_can_refuse_the_urls_of_a_statement() {
    let database = Database::default().with_urls(false);
    for statement in ["FROM 'URL'", "FROM read_csv('URL')", "SELECT 1 IN (FROM 'URL')"] {
        let error = database.query(&statement.replace("URL", URL)).err().unwrap();
        assert_eq!(
            error.to_string(),
            "a statement here may not read a URL such as https://127.0.0.1/a.csv"
        );
    }
}
