//! Words, networks and hierarchies. `tests/sqlite` runs the SQL scripts.

use crate::{Folder, stderr, stdout};

#[test]
fn words_complete_and_change() {
    let folder = Folder::with("in", "tea\t2\r\nteal\t3\n\ntea\t2\n北京\ncafé\t0.5\n");
    folder.run(&["build", "words", "in", "-o", "w"]).success();
    let complete = |more: &[&str]| stdout(folder.run(&[&["complete", "w"], more].concat()));
    assert_eq!(complete(&["te"]), "tea\nteal\n");
    assert_eq!(complete(&["", "-k", "1"]), "tea\n");
    assert_eq!(complete(&["南京", "--fuzzy", "1", "--whole-word"]), "北京\n");
    assert_eq!(complete(&["cafe", "--fuzzy", "1"]), "café\n");
    folder.piped(&["add", "w"], "teal\t2\n").success();
    folder.piped(&["remove", "w"], "北京\n").success();
    assert!(stderr(folder.piped(&["add", "w"], "a\nb\tmany\n").code(1)).contains("line 2"));
    folder.run(&["merge", "w", "w", "-o", "both"]).success();
    assert_eq!(stdout(folder.run(&["list", "both"])), "café\t1\ntea\t8\nteal\t10\n");
    assert_eq!(stdout(folder.piped(&["match", "w"], "te\ntea\n")), "tea\n");
    assert_eq!(stdout(folder.piped(&["lookup", "w"], "te\ntea\n")), "te\t\ntea\t4\n");
}

#[test]
fn networks_filter_and_label_a_log() {
    let list = "; DROP list\n# two\n\n10.0.0.0/8 ; SBL1\n10.1.0.0-10.1.1.255\t#2 office\n2001:db8::/32\t# docs\n";
    let folder = Folder::with("in", list);
    folder.run(&["build", "networks", "in", "-o", "n"]).success();
    let log = "10.1.1.9 a\n11.0.0.1 b\n[2001:db8::1]:443 c\n- d\n::ffff:10.9.9.9 e\n";
    assert_eq!(stdout(folder.piped(&["match", "n", "-f", "1", "-v"], log)), "11.0.0.1 b\n- d\n");
    assert_eq!(
        stdout(folder.piped(&["lookup", "n", "-f", "1"], log)),
        "10.1.1.9\t#2 office\n11.0.0.1\t\n[2001:db8::1]:443\t2001:db8::/32\n-\t\n::ffff:10.9.9.9\t10.0.0.0/8\n"
    );
    for bad in ["1.2.3.4/33", "1.2.3.4\t1.2.3.9\tNO", "example.com", "1.1.1.2\ta\r1.1.1.3"] {
        assert!(
            stderr(folder.piped(&["add", "n"], format!("1.1.1.1\n{bad}\n")).code(1))
                .contains("line 2")
        );
    }
    assert!(
        stderr(folder.piped(&["remove", "n"], "10.0.0.0/8\n10.1.0.1\n").success())
            .contains("10.1.0.1/32")
    );
    assert_eq!(stdout(folder.run(&["list", "n"])), "10.1.0.0/23\t#2 office\n2001:db8::/32\n");
}

#[test]
fn a_table_becomes_each_encoding() {
    let folder = Folder::with("t.csv", "Id;Up\n007;NULL\na/b_;007\n7;007\n\n\"x,y\";7.0\n");
    let tree = |encoding| {
        stdout(folder.run(&["tree", "t.csv", "--id", "id", "--parent", "up", "--as", encoding]))
    };
    assert_eq!(
        tree("nested-set"),
        "id,lft,rgt,depth\n007,1,8,0\na/b_,2,3,1\n7,4,7,1\n\"x,y\",5,6,2\n"
    );
    assert_eq!(
        tree("path"),
        "id,path,depth\n007,007/,0\na/b_,007/a%2Fb%5F/,1\n7,007/7/,1\n\"x,y\",\"007/7/x,y/\",2\n"
    );
    assert!(tree("closure").ends_with("007,\"x,y\",2\n7,\"x,y\",1\n\"x,y\",\"x,y\",0\n"));
}

#[test]
fn what_is_no_tree_is_refused_before_any_output() {
    let chain: String = (1..100_000).map(|id| format!("{id},{}\n", id - 1)).collect();
    for (rows, cause) in [
        ("a,b\nb,a\n", "cycle"),
        ("a,\na,\n", "\"a\" is there twice"),
        ("a,z\n", "\"z\""),
        (&format!("0,\n{chain}"), "limit"),
    ] {
        let folder = Folder::with("t.csv", format!("id,up\n{rows}"));
        let run = folder.run(&["tree", "t.csv", "--id", "id", "--parent", "up", "--as", "closure"]);
        assert!(stderr(run.code(1).stdout("")).contains(cause), "{cause}");
    }
}
