//! The command, run as users run it. One test program links faster than many.

mod bitmaps;
mod databases;
mod line_inputs;
mod line_jobs;
mod pinned;
mod sketches;
mod tables;
mod trees;

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(name: &str, content: impl AsRef<[u8]>) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        fs::write(folder.path().join(name), content).unwrap();
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_bitsift"));
        command.current_dir(self.path()).args(arguments);
        command
    }

    fn piped(&self, arguments: &[&str], input: impl Into<Vec<u8>>) -> Assert {
        Command::from_std(self.command(arguments)).write_stdin(input).assert()
    }

    fn run(&self, arguments: &[&str]) -> Assert {
        self.piped(arguments, "")
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn names(&self) -> Vec<String> {
        let name = |entry: std::io::Result<fs::DirEntry>| {
            entry.unwrap().file_name().into_string().unwrap()
        };
        let mut names: Vec<String> = fs::read_dir(self.path()).unwrap().map(name).collect();
        names.sort();
        names
    }

    fn await_names(&self, count: usize) {
        while self.names().len() < count {
            std::thread::yield_now();
        }
    }
}

fn stdout(assert: Assert) -> String {
    String::from_utf8(assert.success().get_output().stdout.clone()).unwrap()
}

fn stderr(assert: Assert) -> String {
    String::from_utf8(assert.get_output().stderr.clone()).unwrap()
}
