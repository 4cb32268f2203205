//! Downloads, checks and unpacks a runtime's files.
