//! Serves tables to other programs.
