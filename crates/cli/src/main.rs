//! The `bitsift` executable.

fn main() -> std::process::ExitCode {
    bitsift::run(std::env::args_os()).into()
}
