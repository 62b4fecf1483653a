//! Following a repository that has been renamed. Its tickets keep the name from the settings.

use url::{Position, Url};

use super::rate_limit::Access;
use super::{Api, Request};
use crate::model::{ErrorKind, Result};

impl Api {
    pub(super) fn under_current_name(&self, url: &Url) -> Url {
        let (mut url, root) = (url.clone(), self.url("", &[]));
        if let Some(renamed) = &*self.renamed_path.lock()
            && let Some(rest) = url.path().strip_prefix(root.path())
            && (rest.is_empty() || rest.starts_with('/'))
        {
            url.set_path(&format!("{renamed}{rest}"));
        }
        url
    }

    /// Asks for the repository itself, and returns whether it has a new name. Other redirects are never
    /// followed, because one for an issue means that the issue now belongs to another repository.
    pub(super) async fn learn_new_name(&self) -> Result<bool> {
        let root = self.url("", &[]);
        let (request, asked) = (Request::get(&root), self.under_current_name(&root));
        let response = self.read(request, self.send(request).await?).await?;
        let Some(location) = response.location() else {
            // Another request may have learnt the name in the meantime.
            return self
                .check(Access::Read, response)
                .await
                .map(|_| self.renamed_path.lock().is_some());
        };
        // Only the path is taken, so that the token goes to no other server.
        let (path, api) = (location.path(), self.tracked.api());
        if path == asked.path() || !path.starts_with(api.path()) {
            let (tracker, place) =
                (self.repo().tracker.title(), &location[Position::BeforeHost..Position::AfterPath]);
            return Err(ErrorKind::Service
                .because(format!("{tracker} redirects requests to {place:.200}"))
                .hint(
                    "check the server's address in the settings; ackmux sends the token only there",
                ));
        }
        *self.renamed_path.lock() = Some(path.to_owned());
        Ok(true)
    }
}
