//! A repository's identity: its tracker, its server and its path there.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use crate::model::TrackerKind;

const GITHUB: &str = "https://github.com/";
const GITLAB: &str = "https://gitlab.com/";
/// A ticket's name adds a prefix and a number to this, and must still be a valid session name.
const MAX_BYTES: usize = 200;

static GITHUB_REPO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?:github:|https://)?(?:([a-z0-9][a-z0-9.-]*(?::[0-9]{1,4})?)/)?([^/]+/[^/]+?)/?$";
    Regex::new(pattern).unwrap()
});
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z0-9_][a-z0-9_.-]*(/[a-z0-9_.-]+)+$").unwrap());

#[derive(Debug, Clone, PartialEq)]
pub struct Repo {
    pub tracker: TrackerKind,
    /// The address of the server's home page. It ends in a slash.
    pub site: Url,
    /// `OWNER/NAME`, or on GitLab any number of groups and then the name. It is in lower case, because
    /// all trackers ignore case.
    pub path: String,
}

impl Repo {
    /// Parses the settings `repo` and `url`. `repo` may also be the address of the repository's page.
    pub fn new(tracker: TrackerKind, repo: &str, url: Option<&Url>) -> Result<Self, &'static str> {
        let (mut site, path) = match (tracker, url) {
            (TrackerKind::Github, Some(_)) => {
                return Err("it has no `url`; write the server in `repo`, as HOST/OWNER/NAME");
            }
            (TrackerKind::Github, None) => split_github(repo)?,
            _ if repo.contains("://") => split_page_address(tracker, repo, url)?,
            (_, Some(url)) => (url.clone(), repo.to_owned()),
            (TrackerKind::Gitlab, None) => (GITLAB.parse().expect("it is a URL"), repo.to_owned()),
            (TrackerKind::Gitea, None) => {
                return Err(
                    "it needs the server's address: give the repository's whole URL, with https://, or set `url` (--url)",
                );
            }
        };
        if site.query().is_some() || site.fragment().is_some() || site.host().is_none() {
            return Err("`url` must be the server's address, such as https://git.example.com");
        }
        if !site.username().is_empty() || site.password().is_some() {
            return Err("the server's address cannot hold a login");
        }
        site.set_path(&format!("{}/", site.path().trim_end_matches('/')));
        let path = path.trim_matches('/').to_ascii_lowercase();
        let path = path.strip_suffix(".git").unwrap_or(&path).to_owned();
        let is_valid = PATH.is_match(&path)
            && !path.split('/').any(|part| matches!(part, "." | ".." | "-"))
            && (tracker == TrackerKind::Gitlab || path.matches('/').count() == 1);
        let repo = Self { tracker, site, path };
        if is_valid && repo.to_string().len() <= MAX_BYTES {
            Ok(repo)
        } else {
            Err(format_hint(tracker))
        }
    }

    /// The user, organisation or top-level group.
    pub fn owner(&self) -> &str {
        self.path.split('/').next().unwrap_or_default()
    }

    /// The server's address without its scheme, such as `git.example.com:3000`.
    pub fn server(&self) -> &str {
        self.site[url::Position::BeforeHost..].trim_end_matches('/')
    }

    /// Whether the repository is on github.com or gitlab.com.
    pub fn is_on_public_site(&self) -> bool {
        match self.tracker {
            TrackerKind::Github => self.site.as_str() == GITHUB,
            TrackerKind::Gitlab => self.site.as_str() == GITLAB,
            TrackerKind::Gitea => false,
        }
    }

    /// Whether GitHub hosts the repository for a company, at an address such as `octo.ghe.com`.
    pub fn is_on_ghe_com(&self) -> bool {
        self.tracker == TrackerKind::Github && self.server().ends_with(".ghe.com")
    }

    /// The start of its tickets' names, such as `github:octo/foo.js`.
    pub fn project(&self) -> String {
        format!("{}:{self}", self.tracker)
    }

    /// The address of the repository's page.
    pub fn page(&self) -> String {
        format!("{}{}", self.site, self.path)
    }

    pub(super) fn default_api(&self) -> Url {
        let api = match self.tracker {
            TrackerKind::Github if self.is_on_public_site() || self.is_on_ghe_com() => {
                format!("https://api.{}", self.server())
            }
            TrackerKind::Github => format!("{}api/v3", self.site),
            TrackerKind::Gitea => format!("{}api/v1", self.site),
            TrackerKind::Gitlab => format!("{}api/v4", self.site),
        };
        api.parse().expect("the server's address has been checked")
    }

    /// Whether a git remote's address ends in this repository's path. The host is not compared, because
    /// ssh lets people give a host any name.
    pub fn matches_remote_path(&self, address: &str) -> bool {
        let address = address.to_lowercase().replace(':', "/");
        address.trim_end_matches('/').trim_end_matches(".git").ends_with(&format!("/{}", self.path))
    }

    /// The path of the repository that a git remote's address names, if that repository is on this
    /// server.
    pub fn path_of_remote(&self, address: &str) -> Option<String> {
        let url = parse_remote(address).filter(|url| url.host_str() == self.site.host_str())?;
        let path = url.path().strip_prefix(&self.site.path().to_lowercase()).unwrap_or(url.path());
        Some(path.trim_matches('/').trim_end_matches(".git").to_owned())
    }

    /// Whether a git remote's address is certainly on another server: on github.com or gitlab.com, while
    /// this repository is not.
    pub fn is_elsewhere(&self, address: &str) -> bool {
        let url = parse_remote(address);
        let host = url.as_ref().and_then(Url::host_str);
        matches!(host, Some("github.com" | "gitlab.com")) && host != self.site.host_str()
    }
}

/// Git also takes `USER@HOST:PATH`, which is no URL.
fn parse_remote(address: &str) -> Option<Url> {
    let address = address.to_lowercase();
    match address.contains("://") {
        true => address.parse().ok(),
        false => format!("ssh://{}", address.replacen(':', "/", 1)).parse().ok(),
    }
}

/// The error for a `repo` of the wrong form.
fn format_hint(tracker: TrackerKind) -> &'static str {
    match tracker {
        TrackerKind::Github => "a repository looks like OWNER/NAME or HOST/OWNER/NAME",
        TrackerKind::Gitea => "a repository looks like OWNER/NAME",
        TrackerKind::Gitlab => "a repository looks like GROUP/NAME or GROUP/SUBGROUP/NAME",
    }
}

fn split_github(repo: &str) -> Result<(Url, String), &'static str> {
    let repo = repo.to_ascii_lowercase();
    let parts = GITHUB_REPO.captures(&repo).ok_or(format_hint(TrackerKind::Github))?;
    let site = parts.get(1).map_or(GITHUB.to_owned(), |host| format!("https://{}", host.as_str()));
    let site = site.parse().map_err(|_| "the HOST in HOST/OWNER/NAME is not a valid host name")?;
    Ok((site, parts[2].to_owned()))
}

/// Splits the address of a repository's page into the server's address and the repository's path. A
/// server may be under a path, as in `https://example.com/git`. On GitLab only `url` can tell such a
/// path from a group.
fn split_page_address(
    tracker: TrackerKind,
    page: &str,
    url: Option<&Url>,
) -> Result<(Url, String), &'static str> {
    let mut site = Url::parse(page).map_err(|_| format_hint(tracker))?;
    let whole = site.path().trim_end_matches('/').to_owned();
    let folder = match url {
        Some(url) if url.origin() == site.origin() => url.path().trim_end_matches('/'),
        Some(_) => return Err("the repository's URL is on another server than `url`"),
        None if tracker == TrackerKind::Gitea => whole.rsplitn(3, '/').nth(2).unwrap_or_default(),
        None => "",
    };
    let path = whole.strip_prefix(&format!("{folder}/")).ok_or(format_hint(tracker))?;
    site.set_path(folder);
    Ok((site, path.to_owned()))
}

impl fmt::Display for Repo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_on_public_site() {
            write!(formatter, "{}/", self.server())?;
        }
        formatter.write_str(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TrackerKind::{Gitea, Github, Gitlab};

    fn repo(tracker: TrackerKind, text: &str, url: &str) -> Option<Repo> {
        Repo::new(tracker, text, url.parse().ok().as_ref()).ok()
    }

    #[test]
    fn each_spelling_gives_one_name_and_one_api() {
        for (tracker, text, url, name, api) in [
            (Github, "Octo/Foo.js", "", "github:octo/foo.js", "https://api.github.com/"),
            (
                Github,
                "https://github.com/o/f.js.git",
                "",
                "github:o/f.js",
                "https://api.github.com/",
            ),
            (
                Github,
                "a.example/o/.github",
                "",
                "github:a.example/o/.github",
                "https://a.example/api/v3",
            ),
            (Github, "ghe:8443/o/r", "", "github:ghe:8443/o/r", "https://ghe:8443/api/v3"),
            (
                Github,
                "octo.ghe.com/a/b",
                "",
                "github:octo.ghe.com/a/b",
                "https://api.octo.ghe.com/",
            ),
            (Gitea, "O/R", "https://A.example/", "gitea:a.example/o/r", "https://a.example/api/v1"),
            (
                Gitea,
                "https://a:3000/git/o/r.git",
                "",
                "gitea:a:3000/git/o/r",
                "https://a:3000/git/api/v1",
            ),
            (Gitlab, "G/Sub/P", "", "gitlab:g/sub/p", "https://gitlab.com/api/v4"),
            (Gitlab, "https://a/g/sub/p/", "", "gitlab:a/g/sub/p", "https://a/api/v4"),
            (
                Gitlab,
                "https://a/lab/g/p",
                "https://a/lab",
                "gitlab:a/lab/g/p",
                "https://a/lab/api/v4",
            ),
        ] {
            let repo = repo(tracker, text, url).unwrap();
            assert_eq!((&*repo.project(), repo.default_api().as_str()), (name, api));
        }
    }

    #[test]
    fn what_is_no_repository_is_refused() {
        for text in ["octo", "octo/..", "a/b/c/d", "octo/foo#1", "octo/foo?x", "../foo"] {
            assert_eq!(repo(Github, text, ""), None, "{text}");
            assert_eq!(repo(Gitea, text, "https://a"), None, "{text}");
        }
        for text in ["g", "g/p!1", "g//p", "https://a/g/p/-/issues", "git@a:g/p.git"] {
            assert_eq!(repo(Gitlab, text, ""), None, "{text}");
        }
        assert_eq!(repo(Gitea, "o/r", ""), None);
    }

    #[test]
    fn a_remote_on_the_same_server_gives_its_path() {
        let repo = repo(Gitlab, "g/p", "https://a.example/lab").unwrap();
        for address in [
            "git@a.example:Me/s/p.git",
            "ssh://a.example:22/me/s/p",
            "https://a.example/lab/me/s/p/",
        ] {
            assert_eq!(repo.path_of_remote(address).unwrap(), "me/s/p");
        }
        for address in ["git@b.example:g/p.git", "/srv/g/p.git"] {
            assert_eq!(repo.path_of_remote(address), None);
            assert!(!repo.is_elsewhere(address));
        }
        assert!(repo.is_elsewhere("git@github.com:g/p.git"));
    }
}
