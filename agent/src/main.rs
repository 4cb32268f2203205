//! `sandbar-agent`.

fn main() -> std::process::ExitCode {
    sandbar_agent::run::main()
}
