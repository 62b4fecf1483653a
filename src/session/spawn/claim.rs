//! Taking a name for a new session.

use crate::config::from_home;
use crate::git::Git;
use crate::model::text::quoted;
use crate::model::{
    Charter, Course, Environment, ErrorKind, EventKind, Order, Recipe, Result, Site,
};
use crate::session::{Sessions, names};
use crate::store::Happening;

impl Sessions {
    /// Checks all that can be checked, and then takes the name.
    pub(super) async fn claim(&self, order: &Order) -> Result<(Charter, Recipe)> {
        let (name, settings) = (&order.name, self.context().settings());
        let profile = settings.profile_of(&order.agent)?.name.clone();
        let folder = order.folder.canonicalize().ok().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| {
            ErrorKind::Usage.because(format!("{} is not a folder", order.folder.display()))
        })?;
        let panes = self.panes_if_any(&order.socket).await?;
        let dead = self.dead_holder(name)?;
        if let Some(pane) = self.namesakes(&panes, name)?.first() {
            return Err(names::taken(
                name,
                &format!("the tmux pane {} ({})", pane.address.id, pane.target()),
            ));
        }
        let mut site = Site {
            socket: order.socket.clone(),
            profile,
            folder,
            trust: order.start.trust,
            worktree: None,
        };
        if let Some(branch) = &order.worktree {
            let root = settings
                .config
                .worktree
                .dir
                .as_deref()
                .map(|dir| self.home.config_dir().join(from_home(dir)));
            let root = root.unwrap_or_else(|| self.home.worktrees_dir());
            // As the kernel will spell the agent's folder.
            let root = std::fs::create_dir_all(&root).and_then(|()| root.canonicalize()).map_err(
                |error| {
                    ErrorKind::Config.because(format!("cannot make {}: {error}", root.display()))
                },
            )?;
            let git = Git::new(order.start.env.clone().unwrap_or_else(Environment::current));
            let (worktree, inside) = git.plan(&site.folder, branch, &root, order.upstream).await?;
            (site.folder, site.worktree) = (inside, Some(worktree));
        }
        let mut charter = Charter {
            name: name.clone(),
            session: None,
            token: order.token.clone(),
            course: Course::Spawning,
            protected: order.protect,
            site: None,
            resumes: None,
            miscarried: false,
            spawned: None,
        };
        let recipe = self.compose(
            &charter,
            &order.agent,
            &order.args,
            order.start.env.clone(),
            &site.folder,
        )?;
        charter.site = Some(site);
        if let Some(dead) = dead {
            self.replace(&dead, &charter).await?;
        }
        // Two spawns under different names may be after one worktree.
        let _entering = self.entering.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let path = |charter: &Charter| charter.worktree().map(|worktree| worktree.path.clone());
        if let Some(path) = path(&charter)
            && let Some(other) = self
                .store()
                .charters()?
                .iter()
                .find(|other| other.worktree().is_some_and(|theirs| theirs.path == path))
        {
            return Err(ErrorKind::Refused
                .because(format!("the worktree of that branch belongs to {}", other.name))
                .hint(format!(
                    "choose another branch, or share it with --cwd {}",
                    quoted(&path.to_string_lossy())
                )));
        }
        self.store().put_charter(&charter)?;
        Ok((charter, recipe))
    }

    /// Takes the name from a session that has exited, where nothing is lost by that.
    async fn replace(&self, dead: &Charter, new: &Charter) -> Result<()> {
        let path = |charter: &Charter| charter.worktree().map(|worktree| worktree.path.clone());
        let pending = dead.session.map(|id| self.row(id)).transpose()?.map_or(0, |row| row.pending);
        let holds = if pending > 0 {
            "queued messages"
        } else if path(dead).is_some() && path(dead) != path(new) {
            "a worktree"
        } else {
            self.check_vacant(dead).await?;
            self.clear_away(&dead.name).await?;
            self.log_named(
                &dead.name,
                &Happening::action(
                    EventKind::Remove,
                    "removed",
                    "removed",
                    "a new session has taken its name",
                ),
            );
            self.remove_recipe(dead);
            return self.store().forget(dead, true);
        };
        let error =
            names::taken(&dead.name, &format!("a session that has exited, but has {holds}"));
        Err(error.hint(format!(
            "`ackmux resume {0}` starts it again, `ackmux rm {0}` removes it",
            quoted(&dead.name)
        )))
    }
}
