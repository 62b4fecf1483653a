//! What `doctor` says about the versions of agents and of git.
