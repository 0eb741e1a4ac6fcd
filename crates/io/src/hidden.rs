/// Whether a file or folder of this name is left out of the folder, bucket or archive that has it.
/// Such are `.crc`, `_SUCCESS` and `__MACOSX`, but not `_year=2025`, which gives a column.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && !matches!(name, "." | "..")
        || name.starts_with('_') && !name.contains('=')
}
