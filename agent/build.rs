//! Links the release program with `text.ld`.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=text.ld");
    if let (Ok("release"), Ok(dir)) = (var("PROFILE").as_deref(), var("CARGO_MANIFEST_DIR")) {
        println!("cargo::rustc-link-arg-bins=-T{dir}/text.ld");
    }
}
