//! Works out which program a process runs, even if an interpreter starts the program or a packager
//! has renamed it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::process::Process;

/// Programs that run the file named by their first plain argument. `ld-linux` is glibc's loader.
static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((node|nodejs|bun|deno)-?[0-9.]*|ld-linux.*)$").expect("the pattern is valid")
});

/// The options of those interpreters that take the next word as their value.
const OPTIONS_WITH_A_VALUE: [&str; 11] = [
    "-r",
    "--require",
    "--import",
    "--loader",
    "--experimental-loader",
    "--preload",
    "--env-file",
    "--disable-warning",
    "--config",
    "--library-path",
    "--argv0",
];

/// Matches the suffixes that packagers add to a program's name.
static PACKAGER_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) (
        \.(exe|[cm]?js)
        | [-.](wrapped|unwrapped|raw|real|bin|cli|code) _*
        | [-_](aarch64|x86_64|arm64|x64|amd64|apple|darwin|macos|unknown|linux|gnu|musl|baseline)
        | [-@]v?[0-9]+(\.[0-9]+)+
        | @latest
    )+ $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Programs that fetch a package and start it as a child process. They must not be taken for the
/// agent, although their arguments name the package and npm copies those arguments into its title.
const PACKAGE_RUNNERS: [&str; 3] = ["npm", "npx", "bunx"];

pub(super) struct CommandLine {
    executable: PathBuf,
    /// The first word of the command line. A process can set its title to anything.
    title: Option<String>,
    pub kind: Kind,
    /// The words after the program or script.
    pub arguments: Vec<String>,
}

pub(super) enum Kind {
    Compiled,
    Script(PathBuf),
    /// An interpreter whose command line names no script, or a package runner.
    OtherInterpreter,
}

impl CommandLine {
    pub fn of(process: &Process) -> Self {
        let executable = process.executable().unwrap_or_default();
        let mut line = Self::parse(executable, process.arguments());
        if let Kind::Script(script) = &mut line.kind
            && script.is_relative()
        {
            *script = process.folder().unwrap_or_default().join(&script);
        }
        line
    }

    fn parse(executable: PathBuf, words: Vec<String>) -> Self {
        let mut words = words.into_iter();
        let mut title = words.next();
        let is_package_runner = |title: &mut String| {
            let program = Path::new(title.split(' ').next().unwrap_or_default());
            PACKAGE_RUNNERS.contains(&plain_name(program).as_str())
        };
        let kind = if !INTERPRETER.is_match(&plain_name(&executable)) {
            Kind::Compiled
        } else if title.take_if(is_package_runner).is_some() {
            Kind::OtherInterpreter
        } else {
            take_script(&mut words).map_or(Kind::OtherInterpreter, Kind::Script)
        };
        Self { executable, title, kind, arguments: words.collect() }
    }

    /// Returns every name of the process, to be matched against a profile's `process` pattern.
    pub fn names(&self) -> Vec<String> {
        let mut names = self.file_names();
        names.extend(self.title.iter().flat_map(|title| name_variants(Path::new(title))));
        names
    }

    /// Returns the names of the files that the process runs. Unlike the title, these names identify
    /// the process's code.
    pub fn file_names(&self) -> Vec<String> {
        let mut files = vec![self.executable.clone()];
        if let Kind::Script(script) = &self.kind {
            files.push(script.clone());
            files.extend(script.canonicalize());
        }
        files.iter().flat_map(|file| name_variants(file)).collect()
    }
}

/// Consumes an interpreter's options and its script from `words`, and returns the script.
fn take_script(words: &mut impl Iterator<Item = String>) -> Option<PathBuf> {
    let mut after_run = false;
    while let Some(word) = words.next() {
        if OPTIONS_WITH_A_VALUE.contains(&word.as_str()) {
            words.next();
        } else if word == "run" && !after_run {
            after_run = true;
        } else if !word.starts_with('-') {
            // `bun run NAME`, with no path, starts a script from package.json as a child process.
            return (!after_run || word.contains(['/', '.'])).then(|| word.into());
        }
    }
    None
}

/// Returns the path unchanged, and the path with a packager's additions removed from its file name.
fn name_variants(path: &Path) -> [String; 2] {
    [path, &path.with_file_name(plain_name(path))].map(|path| path.to_string_lossy().into_owned())
}

/// Returns a file's name without a packager's additions, such as `claude` for Nix's
/// `.claude-wrapped`.
fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    PACKAGER_SUFFIX.replace(name.trim_start_matches('.'), "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    /// Returns the command of the first built-in profile that matches, and the agent's own
    /// arguments.
    fn agent(executable: &str, words: &[&str]) -> Option<(String, String)> {
        static PROFILES: LazyLock<Profiles> = LazyLock::new(Profiles::built_in);
        let line = CommandLine::parse(executable.into(), words.iter().map(|&w| w.into()).collect());
        let profile = PROFILES.iter().find(|profile| {
            let mut patterns = profile.process.iter();
            patterns.any(|pattern| line.names().iter().any(|name| pattern.is_match(name)))
        })?;
        Some((profile.launch.command.clone()?, line.arguments.join(" ")))
    }

    #[test]
    fn an_agent_is_found_under_a_packager_s_name() {
        for (file, command) in [
            ("/nix/store/x-claude-code/bin/.claude-wrapped", "claude"),
            ("/nix/store/x/bin/..claude-wrapped-wrapped_", "claude"),
            ("/nix/store/x/bin/.claude-unwrapped", "claude"),
            ("/opt/claude-2.1.358-darwin-arm64", "claude"),
            ("/nix/store/x/bin/.codex-wrapped", "codex"),
            ("/nix/store/x/bin/codex-raw", "codex"),
            ("/opt/homebrew/Caskroom/codex/0.177.3/codex-aarch64-apple-darwin", "codex"),
            ("/opt/opencode-linux-x64-baseline", "opencode"),
            ("/Applications/OpenCode.app/Contents/MacOS/opencode-cli", "opencode"),
        ] {
            assert_eq!(agent(file, &[file, "-x"]), Some((command.into(), "-x".into())), "{file}");
        }
    }

    #[test]
    fn a_script_is_found_under_any_interpreter_and_its_options() {
        for (executable, line) in [
            ("/usr/bin/node-22", "node /nix/store/x/bin/.gemini-wrapped -p"),
            ("/nix/store/x/bin/.node-wrapped", "node --no-warnings -r ./proxy.js /bin/gemini -p"),
            ("/lib/node_modules/bun/bin/bun.exe", "bun run --bun /x/bundle/gemini.mjs -p"),
            ("/usr/bin/deno", "deno run -A npm:@google/gemini-cli@latest -p"),
        ] {
            let words: Vec<_> = line.split(' ').collect();
            assert_eq!(agent(executable, &words), Some(("gemini".into(), "-p".into())), "{line}");
        }
    }

    #[test]
    fn package_runners_and_programs_with_a_similar_name_are_not_agents() {
        assert_eq!(agent("/usr/bin/node", &["npm exec @openai/codex"]), None);
        assert_eq!(agent("/usr/bin/bun", &["bunx", "@openai/codex"]), None);
        assert_eq!(agent("/usr/bin/bun", &["bun", "run", "codex"]), None);
        assert_eq!(agent("/usr/bin/tmux", &["tmux", "new", "claude"]), None);
        for file in ["/bin/claude-monitor", "/bin/codex-code-mode-host", "/bin/my-codex"] {
            assert_eq!(agent(file, &[file]), None, "{file}");
        }
    }
}
