//! Works out edits to the configuration of container runtimes and shims.
