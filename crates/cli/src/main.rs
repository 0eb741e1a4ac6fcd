//! The `bitsift` executable.

/// A query frees and takes large buffers all the time. The system's allocator gives them back at once,
/// and then pays a fault for each page of the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    bitsift::run(std::env::args_os()).into()
}
