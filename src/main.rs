fn main() -> std::process::ExitCode {
    ackmux::cli::main()
}
