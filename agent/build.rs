//! Links the release program so that little of it is in memory.

use std::env::var;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=text.ld");
    if let (Ok("release"), Ok(dir)) = (var("PROFILE").as_deref(), var("CARGO_MANIFEST_DIR")) {
        println!("cargo::rustc-link-arg-bins=-T{dir}/text.ld");
        // Unpacked, the relocations are half a megabyte. An older glibc would crash at the start.
        if var("HOST") == var("TARGET") && glibc_minor().is_some_and(|minor| minor >= 36) {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
}

fn glibc_minor() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().strip_prefix("glibc 2.")?.parse().ok()
}
