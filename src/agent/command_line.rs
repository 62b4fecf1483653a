//! Works out which program a process runs, even if an interpreter starts the program or a packager
//! has renamed it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Profile;
use crate::process::Process;

/// The interpreters of a profile that has no `interpreter` key. `ld-linux` is glibc's loader.
static DEFAULT_INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^((node|nodejs|bun|deno)-?[0-9.]*|ld-linux.*|[Pp]ython[0-9.]*t?)$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The options of interpreters other than Python that take the next word as their value.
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
    /// The module in `python -m NAME`. Only the interpreter knows which file that is.
    Module(String),
    /// An interpreter whose command line names no script, or a package runner.
    OtherInterpreter,
}

impl CommandLine {
    pub fn of(profile: &Profile, process: &Process) -> Self {
        Self::parser(process)(profile)
    }

    /// Reads a process's command line once, and returns a function that parses the command line for
    /// any profile. The result depends on the profile, because each profile has its own
    /// interpreters.
    pub fn parser(process: &Process) -> impl Fn(&Profile) -> Self {
        let (executable, words) = (process.executable().unwrap_or_default(), process.arguments());
        move |profile| {
            let mut line = Self::parse(profile, executable.clone(), words.clone());
            if let Kind::Script(script) = &mut line.kind
                && script.is_relative()
            {
                *script = process.folder().unwrap_or_default().join(&script);
            }
            line
        }
    }

    fn parse(profile: &Profile, executable: PathBuf, words: Vec<String>) -> Self {
        let interpreter = profile.interpreter.as_deref().unwrap_or(&DEFAULT_INTERPRETER);
        let name = plain_name(&executable);
        let mut words = words.into_iter();
        let mut title = words.next();
        let is_package_runner = |title: &mut String| {
            let program = Path::new(title.split(' ').next().unwrap_or_default());
            PACKAGE_RUNNERS.contains(&plain_name(program).as_str())
        };
        let kind = if !interpreter.is_match(&name) {
            Kind::Compiled
        } else if title.take_if(is_package_runner).is_some() {
            Kind::OtherInterpreter
        } else if name.to_lowercase().starts_with("python") {
            take_python_program(&mut words).unwrap_or(Kind::OtherInterpreter)
        } else {
            take_script(&mut words).map_or(Kind::OtherInterpreter, Kind::Script)
        };
        Self { executable, title, kind, arguments: words.collect() }
    }

    /// Returns every name of the process, to be matched against a profile's `process` pattern.
    pub fn names(&self) -> Vec<String> {
        let mut names = self.file_names();
        names.extend(self.title.iter().flat_map(|title| name_variants(Path::new(title))));
        if let Kind::Module(module) = &self.kind {
            names.push(module.clone());
        }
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

/// Consumes Python's options and its script or module from `words`. Returns `None` if Python runs
/// neither, as with `-c` or an interactive prompt.
fn take_python_program(words: &mut impl Iterator<Item = String>) -> Option<Kind> {
    while let Some(word) = words.next() {
        let flags = match word.strip_prefix('-') {
            None => return Some(Kind::Script(word.into())),
            Some("") => return None,
            Some("-check-hash-based-pycs") => {
                words.next();
                continue;
            }
            Some(long) if long.starts_with('-') => continue,
            Some(flags) => flags,
        };
        // Short options can share a word, as in `-um NAME`, and so can a value, as in `-mNAME`.
        let Some(at) = flags.find(['c', 'm', 'W', 'X']) else {
            continue;
        };
        let (option, attached) = flags[at..].split_at(1);
        let value = if attached.is_empty() { words.next()? } else { attached.to_owned() };
        match option {
            "c" => return None,
            "m" => return Some(Kind::Module(value)),
            _ => {}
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
    use std::sync::Arc;

    use super::*;
    use crate::agent::Profiles;
    use crate::agent::detect::matches_any_name;

    /// Returns the command of the first built-in profile that matches, and the agent's own
    /// arguments.
    fn agent(executable: &str, words: &[&str]) -> Option<(String, String)> {
        static PROFILES: LazyLock<Profiles> = LazyLock::new(Profiles::built_in);
        PROFILES.iter().find_map(|profile| {
            let arguments = arguments_if_detected(profile, executable, words)?;
            Some((profile.launch.command.clone()?, arguments))
        })
    }

    fn arguments_if_detected(
        profile: &Profile,
        executable: &str,
        words: &[&str],
    ) -> Option<String> {
        let words = words.iter().map(|&word| word.into()).collect();
        let line = CommandLine::parse(profile, executable.into(), words);
        matches_any_name(profile, &line.names()).then(|| line.arguments.join(" "))
    }

    /// Loads a user's profile for an agent named `aider`, with `more` keys.
    fn aider(more: &str) -> Arc<Profile> {
        let dir = tempfile::tempdir().unwrap();
        let text = format!("extends = 'generic'\nprocess = '(^|/)aider$'\n{more}");
        std::fs::write(dir.path().join("aider.toml"), text).unwrap();
        Profiles::load(dir.path()).unwrap().get("aider").unwrap()
    }

    fn detected(profile: &Profile, executable: &str, line: &str) -> Option<String> {
        arguments_if_detected(profile, executable, &line.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn a_user_s_profile_finds_a_script_or_module_under_the_default_interpreters() {
        let profile = aider("");
        for (executable, line) in [
            ("/usr/bin/python3.12", "python3.12 -m aider --yes"),
            ("/usr/bin/python3.13t", "python -maider --yes"),
            ("/usr/bin/python3", "python3 -X utf8 -Wignore -um aider --yes"),
            ("/usr/bin/python3", "python3 --check-hash-based-pycs never -- /bin/aider --yes"),
            ("/Python.app/Contents/MacOS/Python", "Python -E /venv/bin/aider --yes"),
            ("/usr/bin/node-22", "node /bin/aider --yes"),
        ] {
            assert_eq!(detected(&profile, executable, line).as_deref(), Some("--yes"), "{line}");
        }
    }

    #[test]
    fn an_argument_of_another_python_program_is_not_the_agent() {
        let profile = aider("");
        for line in [
            "python3 -m pip install aider",
            "python3 -c aider",
            "python3 -c pass aider",
            "python3 - aider",
            "python3 -W aider",
            "python3 run.py -m aider",
            "python3 -m",
        ] {
            assert_eq!(detected(&profile, "/usr/bin/python3.12", line), None, "{line}");
        }
    }

    #[test]
    fn a_profile_s_interpreter_pattern_replaces_the_default() {
        let (default, ruby) = (aider(""), aider("interpreter = '^ruby[0-9.]*$'"));
        assert!(detected(&default, "/usr/bin/ruby3.3", "ruby -w /bin/aider").is_none());
        assert!(detected(&ruby, "/usr/bin/ruby3.3", "ruby -w /bin/aider").is_some());
        assert!(detected(&ruby, "/usr/bin/python3", "python3 -m aider").is_none());
    }

    #[test]
    fn a_python_program_with_a_built_in_agent_s_name_is_not_that_agent() {
        for name in ["claude", "codex", "gemini", "opencode"] {
            assert_eq!(agent("/usr/bin/python3", &["python3", "-m", name]), None);
            assert_eq!(agent("/usr/bin/python3", &["python3", &format!("/bin/{name}")]), None);
        }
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
