//! Ways to make a real agent start with less CPU time. None changes what it draws for a prompt, how it
//! reads keys or what it records.

use std::path::Path;
use std::{fs, io};

use serde_json::json;

use super::kinds::write;

/// Settings for Bun, which Claude Code and OpenCode are built on. Its optimising compilers and its
/// parallel garbage collector cost more than they save in a run of a few seconds.
pub fn bun_variables() -> [(&'static str, String); 6] {
    [
        ("BUN_JSC_thresholdForJITAfterWarmUp", "2000"),
        ("BUN_JSC_thresholdForOptimizeAfterWarmUp", "20000"),
        ("BUN_JSC_useFTLJIT", "0"),
        ("BUN_JSC_useOMGJIT", "0"),
        ("BUN_JSC_numberOfGCMarkers", "1"),
        ("BUN_JSC_useConcurrentGC", "0"),
    ]
    .map(|(name, value)| (name, value.to_owned()))
}

/// Writes two files that spare OpenCode work at each start, and returns the variables that go with them.
pub fn prepare_opencode(home: &Path) -> [(&'static str, String); 2] {
    // OpenCode spends seconds on failing to install its plugin package, unless that seems to be there.
    let config = home.join(".config/opencode");
    let installed = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    write(&config.join("package-lock.json"), installed);
    fs::create_dir_all(config.join("node_modules")).unwrap();

    // Loading its built-in catalogue of models takes half of the CPU time up to the first reply.
    let catalogue = home.join("no-models.json");
    write(&catalogue, json!({}));
    [
        ("OPENCODE_MODELS_PATH", catalogue.to_str().unwrap().to_owned()),
        ("npm_config_offline", "true".to_owned()),
    ]
}

/// Puts Codex's background server in `codex_home`, as Codex does on its first run. Codex would copy
/// 400 MB for that, where this makes hard links.
///
/// `launcher` is the package's `bin/codex.js`. If there is nothing to link, or the links would cross
/// file systems, Codex is left to install the server itself.
pub fn install_codex_server(launcher: &Path, codex_home: &Path) {
    let packages = codex_home.join("packages/app-server-daemon");
    if !packages.exists() && link_codex_release(launcher, &packages).is_err() {
        let _ = fs::remove_dir_all(packages);
    }
}

fn link_codex_release(launcher: &Path, packages: &Path) -> io::Result<()> {
    let (platform, target) = match std::env::consts::ARCH {
        "aarch64" => ("codex-linux-arm64", "aarch64-unknown-linux-musl"),
        _ => ("codex-linux-x64", "x86_64-unknown-linux-musl"),
    };
    let scope = launcher.ancestors().nth(3).expect("the launcher is in a package of a scope");
    let source = scope.join(platform).join("vendor").join(target);
    let manifest: serde_json::Value =
        serde_json::from_slice(&fs::read(source.join("codex-package.json"))?)?;
    let name = format!("{}-{target}", manifest["version"].as_str().unwrap_or_default());
    let release = packages.join("releases").join(&name);
    link_folder(&source, &release)?;
    std::os::unix::fs::symlink("bin/codex", release.join("codex"))?;
    std::os::unix::fs::symlink(release, packages.join("current"))?;
    fs::write(packages.join("auto-update-version"), name)
}

fn link_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let link = to.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => link_folder(&entry.path(), &link)?,
            false => fs::hard_link(entry.path(), link)?,
        }
    }
    Ok(())
}
