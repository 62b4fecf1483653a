//! `ackmux service`: writes the file with which systemd or launchd runs the daemon.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::{hint, line};
use crate::config::Home;
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind, Result, digest};

/// Variables that are copied into the service, which has no shell environment. They decide which
/// tmux and which daemon are used.
const COPIED_VARIABLES: [&str; 6] =
    ["PATH", "LANG", "TMUX_TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"];

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Write a systemd user unit or a launchd agent that starts the daemon when you log in
    Install {
        #[command(flatten)]
        flag: ManagerFlag,
        /// Print the file instead of writing it
        #[arg(long)]
        print: bool,
    },
    /// Remove the file that `install` wrote
    Uninstall(ManagerFlag),
}

#[derive(clap::Args)]
pub struct ManagerFlag {
    /// The service manager
    #[arg(long, value_enum, default_value_t = if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd })]
    manager: Manager,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Manager {
    Systemd,
    Launchd,
}

struct Service {
    name: String,
    command: Vec<String>,
    env: Vec<(&'static str, String)>,
}

pub fn run(ctx: &Ctx, home: &Home, verb: Verb) -> Result<Exit> {
    let service = Service::new(home, &ctx.socket)?;
    let (Verb::Install { flag: ManagerFlag { manager }, .. }
    | Verb::Uninstall(ManagerFlag { manager })) = verb;
    let path = service.path(manager)?;
    let (name, file) = (&service.name, path.to_string_lossy());
    let [enable, disable] = match manager {
        Manager::Systemd => [
            format!("systemctl --user daemon-reload && systemctl --user enable --now {name}"),
            format!("systemctl --user disable --now {name}"),
        ],
        Manager::Launchd => [
            format!("launchctl bootstrap gui/$(id -u) {}", quoted(&file)),
            format!("launchctl bootout gui/$(id -u)/{name}"),
        ],
    };
    let content = service.content(manager);
    match verb {
        Verb::Install { print: true, .. } => {
            ctx.out.show(&json!({"path": path, "content": content}), || line(content.trim_end()))
        }
        Verb::Install { .. } => {
            let written = std::fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| std::fs::write(&path, content));
            written.map_err(|error| cannot("write", &path, &error))?;
            ctx.out.show(&json!({"path": path, "enable": enable}), || {
                line(&format!("wrote {file}"));
                hint(&format!("`{enable}` starts the daemon, now and at each log-in"));
            });
        }
        Verb::Uninstall(_) => {
            std::fs::remove_file(&path).map_err(|error| cannot("remove", &path, &error))?;
            ctx.out.show(&json!({"path": path, "disable": disable}), || {
                line(&format!("removed {file}"));
                hint(&format!("`{disable}` stops the daemon; agents keep running"));
            });
        }
    }
    Ok(Exit::Done)
}

fn cannot(what: &str, path: &Path, error: &std::io::Error) -> Error {
    ErrorKind::Config.because(format!("cannot {what} {}: {error}", path.display()))
}

impl Service {
    fn new(home: &Home, tmux: &Path) -> Result<Self> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let program =
            std::env::current_exe().map_err(|error| cannot("find", "ackmux".as_ref(), &error))?;
        let mut env: Vec<_> = COPIED_VARIABLES
            .iter()
            .filter_map(|&name| Some((name, std::env::var(name).ok()?)))
            .collect();
        env.extend(home.home_override().map(|home| ("ACKMUX_HOME", text(home))));
        Ok(Self {
            // Each ACKMUX_HOME has its own daemon, and so its own service name.
            name: home
                .home_override()
                .map_or("ackmux".to_owned(), |home| format!("ackmux-{}", digest(text(home), 3))),
            command: vec![
                text(&program),
                "daemon".into(),
                "run".into(),
                "--service".into(),
                "-S".into(),
                text(tmux),
            ],
            env,
        })
    }

    fn path(&self, manager: Manager) -> Result<PathBuf> {
        let base = etcetera::choose_base_strategy()
            .map_err(|error| ErrorKind::Config.because(error.to_string()))?;
        Ok(match manager {
            Manager::Systemd => {
                base.config_dir().join(format!("systemd/user/{}.service", self.name))
            }
            Manager::Launchd => {
                base.home_dir().join(format!("Library/LaunchAgents/{}.plist", self.name))
            }
        })
    }

    /// Returns the unit file or property list.
    ///
    /// A tmux server that the daemon has started shares the daemon's control group or process
    /// group, and must outlive the daemon. The manager restarts a supervisor that was killed, but
    /// not a supervisor that gave up after a crash loop.
    fn content(&self, manager: Manager) -> String {
        match manager {
            Manager::Systemd => {
                let quote = |word: &str| {
                    format!(
                        "\"{}\"",
                        word.replace('\\', r"\\")
                            .replace('"', "\\\"")
                            .replace('\n', r"\n")
                            .replace('%', "%%")
                    )
                };
                // systemd expands `$` in the arguments, but not in the program's path.
                let arguments =
                    self.command[1..].iter().map(|word| quote(&word.replace('$', "$$")));
                let command = [quote(&self.command[0])]
                    .into_iter()
                    .chain(arguments)
                    .collect::<Vec<_>>()
                    .join(" ");
                let env: String = self
                    .env
                    .iter()
                    .map(|(name, value)| {
                        format!("Environment={}\n", quote(&format!("{name}={value}")))
                    })
                    .collect();
                format!(
                    "[Unit]\nDescription=ackmux daemon\n\n\
                     [Service]\nExecStart={command}\n{env}Restart=on-abnormal\n\
                     # Agents and tmux servers outlive the daemon.\nKillMode=process\nOOMPolicy=continue\n\n\
                     [Install]\nWantedBy=default.target\n"
                )
            }
            Manager::Launchd => {
                let env: std::collections::BTreeMap<_, _> = self.env.iter().cloned().collect();
                let command = [&self.command[..], &["--launchd".to_owned()]].concat();
                let agent = json!({
                    "Label": self.name, "ProgramArguments": command, "EnvironmentVariables": env,
                    "RunAtLoad": true, "AbandonProcessGroup": true,
                    // The `Crashed` condition would not restart after SIGKILL.
                    "KeepAlive": {"SuccessfulExit": false},
                    // launchd limits the processor and disk use of any other type.
                    "ProcessType": "Interactive",
                });
                let mut xml = Vec::new();
                plist::to_writer_xml(&mut xml, &agent)
                    .expect("strings and booleans make a property list");
                String::from_utf8_lossy(&xml).into_owned() + "\n"
            }
        }
    }
}
